// Shows the data that explorer.py packs. A test is one sample or pair in one split.
// The data says what can be shown: its `words` are the ExplorerWords of tasks/answers.py.
// Users' text enters the page only as text nodes and options.
// `element`, `named` and `collator` are from tables.js.
const CARDS = 18;
const CARDS_BESIDE = 6;
const BINS = 60;
const SLIDER_STEPS = 10; // for each factor of ten in the rate

function table(headings, rows) {
  const line = (tag) => (cells) =>
    element("tr", "", ...cells.map((cell, at) => element(tag, at ? "" : "text", cell)));
  const head = element("thead", "", line("th")(headings));
  return element("table", "", head, element("tbody", "", ...rows.map(line("td"))));
}

// Replaces a select's [text, value] options, and keeps the chosen value if it is still there.
function offer(select, options, chosen = select.value) {
  select.replaceChildren();
  for (const [text, value] of options) select.add(new Option(text, value, false, value === chosen));
  select.parentElement.hidden = options.length < 2;
}

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const grouped = (items, keyOf) => [...Map.groupBy(items, keyOf).values()];
const whole = (number) => Math.round(number).toLocaleString("en");
const short = (number, digits = 4) => String(Number(number.toPrecision(digits)));
const powerOfTen = (exponent) => Number(`1e${exponent}`);

// The shortest decimal that is at least `low` and below `high`.
function between(low, high) {
  for (let digits = 1; digits < 18; digits++) {
    const middle = Number(((low + high) / 2).toPrecision(digits));
    if (low <= middle && middle < high) return middle;
  }
  return low;
}

// The weighted mean in each split, and then the mean of the splits, as in the tables.
function mean(tests, value) {
  const splits = grouped(tests, (test) => test.split);
  const inSplit = (split) => sum(split, (t) => t.weight * value(t)) / sum(split, (t) => t.weight);
  return sum(splits, inSplit) / splits.length;
}

function explore(root) {
  const part = (name) => root.querySelector(`[data-part="${name}"]`);
  const form = root.querySelector("form");
  const inputs = form.elements;
  const data = JSON.parse(part("data").textContent);
  const faces = JSON.parse(part("faces").textContent);
  const { words } = data;
  const decoded = [];
  const chosenThresholds = new Map(); // the reader's own, by method, which outlast other choices
  let methods; // the one or two that are chosen, each with the tests that pass the filters
  let scored; // the first method's tests that have a score, the lowest first
  let scale; // of those scores: the histogram's ends, and the digits that tell them apart
  let highestRate; // of the kind that the reader can set, with every score accepted
  let errorLimit; // a larger error is wrong; NaN while its field is empty
  let previousFirst = "";
  let limit = CARDS;

  function array(place) {
    const [type, text] = data.arrays[place];
    const bytes = () => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    return (decoded[place] ??= new window[type](bytes().buffer));
  }

  const truthOf = (sample) => data.truth.map((place) => array(place)[sample]);
  // Python rounds the tables' 80.625 to 80.62, and toFixed would give 80.63.
  const digits = { minimumFractionDigits: data.digits, maximumFractionDigits: data.digits };
  const format = new Intl.NumberFormat("en", { ...digits, roundingMode: "halfEven" });
  const fixed = (number) => (isNaN(number) ? "–" : format.format(number));
  // Two decimals would show a rate of 0.001% as zero.
  const percent = (rate) => (rate && rate < 1e-3 ? short(100 * rate, 2) : fixed(100 * rate));
  const isWrong = (test) => test.error * test.method.metrics[0].scale > errorLimit;

  // The filters

  function isChosen({ samples }, label, [column, code]) {
    if (label && !samples.some((sample) => truthOf(sample)[0] === Number(label))) return false;
    if (!column) return true;
    const codes = new Set(samples.map((sample) => array(data.columns[column].codes)[sample]));
    return codes.size > 1 ? code === "mixed" : codes.has(Number(code));
  }

  function testsOf(method) {
    const columns = Object.entries(method.columns).map(([name, place]) => [name, array(place)]);
    const [samples, answers, values] = [method.samples, method.answers, method.values].map(
      (places) => places.map(array),
    );
    const tests = Array.from(samples[0], (_, at) => {
      const entry = (column) => column[at];
      const test = { method, at, weight: 1, samples: samples.map(entry), values: values.map(entry) };
      for (const [name, column] of columns) test[name] = column[at];
      test.answer = answers.map(entry);
      const errors = test.values.map((value, k) => (method.metrics[k].higher ? 1 - value : value));
      test.error = Math.max(...errors); // NaN where the test doesn't count
      const isGenuine = test.truth ?? test.error === 0;
      test.role = isNaN(test.error) ? "stranger" : isGenuine ? "genuine" : "impostor";
      return test;
    });
    array(method.worst).forEach((at, place) => (tests[at].place = place));
    const [label, subgroup] = [inputs.label.value, inputs.subgroup.value.split(" ")];
    return tests.filter((test) => isChosen(test, label, subgroup));
  }

  // Cards

  function describe(target) {
    if (data.classes.length) return data.classes[target[0]] || "no face found";
    if (target.some(isNaN)) return "no face found";
    const unit = part("unit")?.textContent;
    const texts = target.map((x) => (unit ? Number(x.toFixed(1)) + unit : short(x)));
    const withName = (text, at) => `${data.outputs[at]}\u00a0${text}`;
    return texts[1] ? texts.map(withName).join(", ") : texts[0];
  }

  const scoreOf = (test) =>
    ` (${isNaN(test.score) ? "no face found" : `score\u00a0${short(test.score, scale?.digits)}`})`;

  // The method accepted a test if that is genuine and right, or an impostor and wrong.
  function answerOf(test, accepted = test.truth !== test.error) {
    if (words.decisions.length) return words.decisions[Number(accepted)];
    if (test.answer.length) return describe(test.answer);
    const { metrics } = test.method;
    if (metrics[1]) return metrics.map(({ label }, k) => `${label} ${test.values[k]}`).join(", ");
    if (!inputs.tolerance) return test.error ? "fails" : "succeeds";
    return `${metrics[0].label} ${short(test.values[0] * metrics[0].scale)}`;
  }

  // Draws a test's boxes over a copy of its image, whose address ends in the full size.
  function withBoxes(image, { method, at }) {
    const shape = (tag, attributes) => {
      const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
      for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
      return node;
    };
    const drawing = shape("svg", { viewBox: `0,0,${image.src.split("#")[1]}` });
    for (const [name, places] of Object.entries(method.boxes)) {
      const [counts, numbers] = places.map(array);
      const stride = numbers.length / sum(counts, Number);
      const first = sum(counts.subarray(0, at), Number);
      let opacityOf = () => 1;
      if (name === "false_positives" && stride > 4) {
        const confidences = numbers.filter((_, place) => place % stride === 4);
        const [low, high] = [Math.min, Math.max].map((f) => confidences.reduce((a, b) => f(a, b)));
        if (low < high) opacityOf = (confidence) => 0.3 + (0.7 * (confidence - low)) / (high - low);
      }
      for (let box = first; box < first + counts[at]; box++) {
        const [x, y, width, height, confidence] = numbers.subarray(box * stride, (box + 1) * stride);
        const opacity = opacityOf(confidence);
        drawing.append(shape("rect", { class: name, x, y, width, height, opacity }));
      }
    }
    return element("div", "scene", image.cloneNode(), drawing);
  }

  // Each of `answers` is [who, what, whether that is wrong, any words to follow].
  // An image with boxes is shown once for each of the `compared` tests.
  function card(test, answers, remark, compared = [test]) {
    const line = ([who, what, wrong, after = ""]) => {
      const key = element("span", "", named(who), ": ");
      return element("div", wrong ? "wrong" : "", key, element("bdi", "", what), after);
    };
    const { samples } = test;
    const truth = test.answer.length ? describe(truthOf(samples[0])) : words.decisions[test.truth];
    const stranger = test.role === "stranger" ? ", a stranger" : "";
    const lines = [...(truth ? [["Truth", truth, false, stranger]] : []), ...answers].map(line);
    const notes = [remark, ...samples.map((sample) => data.names[sample])].filter(Boolean);
    const hasBoxes = Object.keys(test.method.boxes).length > 0;
    const pictures = samples
      .filter((sample) => faces[sample])
      .map((sample) => Object.assign(new Image(), { src: faces[sample], alt: data.names[sample] }))
      .flatMap((image) => (hasBoxes ? compared.map((each) => withBoxes(image, each)) : image));
    const caption = element("figcaption", "", ...lines);
    caption.append(...notes.map((note) => element("small", "", note)));
    return element("figure", samples.length > 1 ? "pair" : "", ...pictures, caption);
  }

  // The errors of one method or two

  const countsOf = (...groups) => groups.map((tests) => whole(sum(tests, (test) => test.weight)));

  function showScores() {
    const { metrics } = methods[0];
    const kinds = words.error_kinds;
    const rows = methods.map(({ label, tests }) => {
      const counted = tests.filter((test) => !isNaN(test.error));
      const ofKind = (kind) => tests.filter((test) => test.truth === kind);
      const scores = kinds.length
        ? kinds.map((_, kind) => percent(mean(ofKind(kind), (test) => test.error)))
        : metrics.map((metric, at) => fixed(metric.scale * mean(counted, (t) => t.values[at])));
      const errors = countsOf(counted.filter(isWrong), counted).join(" of ");
      return [named(label), ...scores, isNaN(errorLimit) ? "–" : errors];
    });
    const headings = kinds.length ? kinds.map((kind) => `${kind} (%)`) : metrics.map((m) => m.label);
    part("scores").replaceChildren(table(["Method", ...headings, "Errors"], rows));
  }

  // Gives [first method's test, second's]. Where each kept its own subset, one may be missing.
  function matched() {
    const [first, second] = methods;
    const placesOf = ({ columns, samples }) => [columns.split, ...samples].join();
    if (!second || placesOf(first) === placesOf(second)) {
      return first.tests.map((test, at) => (second ? [test, second.tests[at]] : [test]));
    }
    return grouped([...first.tests, ...second.tests], (t) => [t.split, ...t.samples].join());
  }

  function showErrors() {
    const kind = inputs.kind?.value;
    const wrong = matched().filter((t) => t.some(isWrong) && (!kind || t[0].truth === Number(kind)));
    const only = (at) => wrong.filter((t) => t[1] && isWrong(t[at]) && !isWrong(t[1 - at]));
    const sides = methods[1]
      ? [
          [`Only ${methods[0].label}`, only(0)],
          [`Only ${methods[1].label}`, only(1)],
          ["Both", wrong.filter((tests) => tests[1] && tests.every(isWrong))],
        ]
      : [["", wrong]];
    const unmatched = methods[1] ? wrong.filter((tests) => !tests[1]) : [];
    if (unmatched.length) sides.push([`One, and the other didn't keep the ${words.noun}`, unmatched]);
    const counted = ([text, tests], at) => [`${text} (${whole(tests.length)})`, `${at}`];
    offer(inputs.side, sides.map(counted));

    const placeOf = (tests) => tests.find(isWrong).place;
    const errors = sides[inputs.side.value][1].sort((a, b) => placeOf(a) - placeOf(b));
    const repeats = grouped(errors, ([test]) => test.samples.join());
    const cards = repeats.slice(0, limit).map(([tests, ...more]) => {
      const answers = tests.map((test) => {
        const who = methods[1] ? test.method.label : "Answer";
        return [who, answerOf(test), isWrong(test), words.decisions.length ? scoreOf(test) : ""];
      });
      return card(tests[0], answers, more.length ? `Wrong ${more.length + 1} times` : "", tests);
    });
    part("errors").replaceChildren(...cards);
    const noun = words.noun + (repeats[1] ? "s" : "");
    const again = errors.length > repeats.length ? `, with ${whole(errors.length)} errors` : "";
    const count = `Showing ${whole(cards.length)} of ${whole(repeats.length)} ${noun}${again}.`;
    const none = isNaN(errorLimit) ? "Type a limit to see the errors." : "No errors.";
    part("count").textContent = errors.length ? `${count} Wrong answers are red.` : none;
    inputs.more.hidden = repeats.length <= limit;
  }

  // The threshold

  const along = (score) => (score - scale.low) / (scale.high - scale.low);
  const ends = (name, ...texts) =>
    part(name).replaceChildren(...texts.map((text) => element("span", "", text)));

  // Fits the controls to the first method's scores, whatever the filters.
  function startThreshold() {
    const [method] = methods;
    const scores = "score" in method.columns ? array(method.columns.score) : [];
    const finite = scores.filter(isFinite).sort();
    part("threshold").hidden = !finite.length;
    if (!finite.length) return;
    const quantile = (share) => finite[Math.floor(share * finite.length)];
    const range = finite.at(-1) - finite[0] || 1;
    // An arrow crosses the bulk of the scores in 100 to 1,000 steps.
    const step = Math.floor(Math.log10(quantile(0.99) - quantile(0.01) || range)) - 2;
    const largest = Math.max(-finite[0], finite.at(-1)) || 1;
    // Scores that lie close together, such as 0.99991 and 0.99997, need more digits.
    const digits = Math.min(17, Math.max(4, Math.ceil(Math.log10(largest)) - step));
    scale = { low: finite[0] - range / 50, high: finite.at(-1) + range / 50, digits };
    const trained = array(method.thresholds).filter(isFinite);
    const start = trained.length ? sum(trained, Number) / trained.length : quantile(0.1);
    inputs.threshold.step = powerOfTen(step);
    inputs.threshold.value = chosenThresholds.get(method.label) ?? short(start, digits);
    ends("score-ends", short(scale.low, digits - 1), short(scale.high, digits - 1));
    part("threshold-title").textContent = `The threshold of ${method.label}`;
  }

  function showHistograms() {
    for (const [name, genuine] of [["right", true], ["wrong", false]]) {
      const bins = new Array(BINS).fill(0);
      for (const test of scored.filter((test) => (test.role === "genuine") === genuine)) {
        bins[Math.floor(BINS * along(test.score))] += test.weight;
      }
      const top = Math.max(...bins) * 1.05 || 1;
      const steps = bins.map((weight, at) => `V${1 - weight / top}H${(at + 1) / BINS}`);
      root.querySelector(`path.${name}`).setAttribute("d", `M0 1${steps.join("")}V1`);
    }
  }

  // Offers the first rate of wrongly accepted tests that can be above zero. Each scored test gets
  // `rateAbove`: that rate if only the tests after it are accepted.
  function startRate() {
    const counts = (test, { among }) => among.includes(test.role) && test.role !== "genuine";
    const rate = words.rates.find((rate) => rate.control && scored.some((t) => counts(t, rate)));
    part("control").hidden = part("slider").hidden = !rate;
    if (!rate) return;
    const splits = Map.groupBy(scored.filter((t) => rate.among.includes(t.role)), (t) => t.split);
    const totals = new Map([...splits].map(([split, all]) => [split, sum(all, (t) => t.weight)]));
    highestRate = 0;
    for (const test of scored.toReversed()) {
      test.rateAbove = highestRate;
      if (counts(test, rate)) highestRate += test.weight / totals.get(test.split) / totals.size;
    }
    const lowestRate = scored.findLast((test) => test.rateAbove)?.rateAbove ?? highestRate;
    // The slider is logarithmic, since the rates that matter are the smallest.
    const min = Math.ceil(SLIDER_STEPS * Math.log10(lowestRate) - 1e-6) - 1;
    const max = Math.ceil(SLIDER_STEPS * Math.log10(highestRate) - 1e-6);
    Object.assign(inputs.slider, { min, max });
    ends("rate-ends", `${rateAt(min)}%`, "logarithmic", `${rateAt(max)}%`);
    part("control").firstChild.textContent = `${rate.control} (%)`;
  }

  const rateAt = (position) => short(100 * 10 ** (position / SLIDER_STEPS), 2);

  // The lowest threshold that keeps to a rate, and so rejects the fewest genuine tests.
  function thresholdAt(rate) {
    const allowed = Math.max(0, rate) * (1 + 1e-9);
    const rejected = highestRate > allowed && scored.find((test) => test.rateAbove <= allowed);
    const low = rejected ? rejected.score : scale.low;
    return between(low, scored.find((test) => test.score > low)?.score ?? scale.high);
  }

  // Brings the other controls and the results into line with the control that was changed.
  function showThreshold(changed) {
    if (changed === "slider") inputs.rate.value = rateAt(inputs.slider.valueAsNumber);
    const setsRate = changed === "slider" || changed === "rate";
    if (setsRate) {
      const wanted = inputs.rate.valueAsNumber / 100;
      inputs.threshold.value = isNaN(wanted) ? "" : thresholdAt(wanted);
    }
    const threshold = inputs.threshold.valueAsNumber;
    const { label, tests } = methods[0];
    if (changed && isNaN(threshold)) chosenThresholds.delete(label);
    else if (changed) chosenThresholds.set(label, inputs.threshold.value);
    inputs.default.disabled = !chosenThresholds.has(label) && !isNaN(threshold);
    if (isNaN(threshold)) {
      if (!setsRate) inputs.rate.value = "";
      for (const name of ["rates", "rejected", "accepted"]) part(name).replaceChildren();
      root.querySelector("path.cut").removeAttribute("d");
      part("threshold-note").textContent = "Type a threshold or a rate to see the errors.";
      return;
    }
    const accepted = (test) => test.score > threshold;
    const cut = scored.findLastIndex((test) => !accepted(test)) + 1;
    if (!part("control").hidden) {
      if (!setsRate) inputs.rate.value = short(100 * (scored[cut - 1]?.rateAbove ?? highestRate), 3);
      const decades = Math.log10(Math.max(0, inputs.rate.valueAsNumber) / 100);
      const position = Math.max(inputs.slider.min, SLIDER_STEPS * decades);
      if (changed !== "slider") inputs.slider.value = Math.round(position);
      inputs.slider.ariaValueText = `${inputs.rate.value}%`;
      inputs.rate.step = powerOfTen(Math.ceil(position / SLIDER_STEPS - 1e-6) + 1);
    }
    const [unscored] = countsOf(tests.filter((test) => !isFinite(test.score)));
    part("threshold-note").textContent = tests.length > scored.length
      ? `Tests without a face: ${unscored}. The table counts them as rejected, and the rate above leaves them out.`
      : "";

    const rows = words.rates.flatMap(({ label, among, control }) => {
      const errs = (test) => (control ? accepted(test) && test.role !== "genuine" : !accepted(test));
      const counted = tests.filter((test) => among.includes(test.role));
      const counts = countsOf(counted.filter(errs), counted).join(" of ");
      return counted.length ? [[label, percent(mean(counted, errs)), counts]] : [];
    });
    part("rates").replaceChildren(table(["Error", "Rate (%)", "Count"], rows));
    root.querySelector("path.cut").setAttribute("d", `M${along(threshold)} 0V1`);

    function beside(test) {
      // A label stays wrong when it is rejected, while a decision is then right.
      const wrong = (test.role === "genuine") !== (accepted(test) || !words.decisions.length);
      return card(test, [["Answer", answerOf(test, accepted(test)), wrong, scoreOf(test)]]);
    }
    const below = scored.slice(Math.max(0, cut - CARDS_BESIDE), cut).reverse();
    part("rejected").replaceChildren(...below.map(beside));
    part("accepted").replaceChildren(...scored.slice(cut, cut + CARDS_BESIDE).map(beside));
  }

  // The controls

  function offerMethods(setting) {
    const options = setting.methods.map(({ label }) => [label, label]);
    offer(inputs.first, options);
    // Choosing the second method as the first swaps the two.
    const second = inputs.second.value === inputs.first.value ? previousFirst : inputs.second.value;
    const others = options.filter(([label]) => label !== inputs.first.value);
    offer(inputs.second, [["No other", ""], ...others], second);
    previousFirst = inputs.first.value;
  }

  function update(changed) {
    const setting = data.settings[inputs.setting.value];
    if (changed === "setting" || changed === "first") offerMethods(setting);
    const chosen = [inputs.first.value, inputs.second.value];
    methods = chosen.flatMap((label) => setting.methods.filter((method) => method.label === label));
    methods = methods.map((method) => ({ ...method, tests: testsOf(method) }));
    errorLimit = inputs.tolerance?.valueAsNumber ?? 0;
    limit = changed === "more" ? 2 * limit : CARDS;
    part("averaged").hidden = array(methods[0].columns.split).every((split) => split === 1);
    if (changed === "default") chosenThresholds.delete(methods[0].label);
    if (["setting", "first", "default"].includes(changed)) startThreshold();
    showScores();
    showErrors();
    if (part("threshold").hidden) return;
    scored = methods[0].tests.filter((test) => isFinite(test.score));
    scored.sort((a, b) => a.score - b.score);
    showHistograms();
    startRate();
    showThreshold();
  }

  const present = (place) => [...new Set(array(place))].sort((a, b) => a - b);
  const tested = data.classes.length ? present(data.truth[0]) : [];
  const classes = tested.map((code) => [data.classes[code], `${code}`]);
  classes.sort(([a], [b]) => collator.compare(a, b));
  const subgroups = data.columns.flatMap(({ name, values, codes }, column) => [
    ...present(codes).map((code) => [`${name}=${values[code]}`, `${column} ${code}`]),
    ...(data.settings[0].methods[0].samples.length > 1 ? [[`${name}=(mixed)`, `${column} mixed`]] : []),
  ]);
  offer(inputs.setting, data.settings.map(({ label }, at) => [label, `${at}`]));
  offer(inputs.label, [["All", ""], ...classes]);
  offer(inputs.subgroup, [["All", ""], ...subgroups]);

  if (inputs.tolerance) {
    const start = inputs.tolerance.valueAsNumber;
    inputs.tolerance.value = start; // 120 rather than 1.2e+02
    inputs.tolerance.step = powerOfTen(Math.floor(Math.log10(start / 2 || 1)));
  }

  form.addEventListener("input", ({ target: { name } }) => {
    if (["threshold", "rate", "slider"].includes(name)) showThreshold(name);
    else update(name);
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  for (const name of ["more", "default"]) inputs[name].addEventListener("click", () => update(name));
  update("setting");
  form.hidden = false;
}

document.querySelectorAll(".explorer").forEach(explore);
