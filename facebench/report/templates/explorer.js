// Shows the data that explorer.py packs. A test is one sample or pair in one split.
// Users' text enters the page only as text nodes and options.
// `element`, `named` and `collator` are from tables.js.
const CARDS = 18;
const CARDS_BESIDE = 6;
const BINS = 60;
const PAIR_KINDS = ["two people", "one person"];
const PAIR_RATES = ["False accepts (%)", "False rejects (%)"];

function table(headings, rows) {
  const line = (tag) => (cells) =>
    element("tr", "", ...cells.map((cell, at) => element(tag, at ? "" : "text", cell)));
  const head = element("thead", "", line("th")(headings));
  return element("table", "", head, element("tbody", "", ...rows.map(line("td"))));
}

// Replaces a select's [text, value] options, and keeps the chosen value if it is still there.
function offer(select, options) {
  const chosen = select.value;
  select.replaceChildren();
  for (const [text, value] of options) select.add(new Option(text, value, false, value === chosen));
  select.parentElement.hidden = options.length < 2;
}

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const grouped = (items, keyOf) => [...Map.groupBy(items, keyOf).values()];
const whole = (number) => Math.round(number).toLocaleString("en");
const short = (number, digits = 4) => String(Number(number.toPrecision(digits)));

// The weighted mean in each split, and then the mean of the splits, as in the tables.
function mean(tests, value) {
  const splits = grouped(tests, (test) => test.split);
  const own = (split) => sum(split, (t) => t.weight * value(t)) / sum(split, (t) => t.weight);
  return sum(splits, own) / splits.length;
}

function explore(root) {
  const part = (name) => root.querySelector(`[data-part="${name}"]`);
  const form = root.querySelector("form");
  const inputs = form.elements;
  const data = JSON.parse(part("data").textContent);
  const faces = JSON.parse(part("faces").textContent);
  const ofPairs = data.kind === "pairs";
  const decoded = [];
  let methods; // the one or two that are chosen, each with the tests that pass the filters
  let scored; // the first method's tests that have a score, the lowest first
  let limit = CARDS;
  let precision = 4;

  function array(place) {
    const [type, text] = data.arrays[place];
    const bytes = () => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    return (decoded[place] ??= new window[type](bytes().buffer));
  }

  const truthOf = (sample) => data.truth.map((place) => array(place)[sample]);
  const samplesOf = (test) => (ofPairs ? [test.sample, test.other] : [test.sample]);
  // Python rounds the tables' 80.625 to 80.62, and toFixed would give 80.63.
  const digits = { minimumFractionDigits: data.digits, maximumFractionDigits: data.digits };
  const format = new Intl.NumberFormat("en", { ...digits, roundingMode: "halfEven" });
  const fixed = (number) => (isNaN(number) ? "–" : format.format(number));
  const isWrong = (test) => test.error > Number(inputs.tolerance.value);

  // The filters

  function isChosen(test, label, [column, code]) {
    const samples = samplesOf(test);
    if (label && !samples.some((sample) => truthOf(sample)[0] === Number(label))) return false;
    if (!column) return true;
    const codes = samples.map((sample) => array(data.columns[column].codes)[sample]);
    return code === "mixed" ? codes[0] !== codes[1] : codes.every((own) => own === Number(code));
  }

  function testsOf(method) {
    const columns = Object.entries(method.columns).map(([name, place]) => [name, array(place)]);
    const [answers, values] = [method.answers.map(array), method.values.map(array)];
    const tests = Array.from(array(method.columns.sample), (_, at) => {
      const test = { method, weight: 1, values: values.map((own) => own[at]) };
      for (const [name, column] of columns) test[name] = column[at];
      test.answer = answers.map((own) => own[at]);
      const errors = test.values.map((value, k) => (method.metrics[k].higher ? 1 - value : value));
      test.error = sum(errors, Number) / errors.length; // NaN where the test doesn't count
      return test;
    });
    const [label, subgroup] = [inputs.label.value, inputs.subgroup.value.split(" ")];
    return tests.filter((test) => isChosen(test, label, subgroup));
  }

  // Cards

  function describe(target) {
    if (data.kind === "labels") return data.classes[target[0]] || "no face found";
    if (target.some(isNaN)) return "no face found";
    const texts = target.map((x) => (data.unit ? Math.round(x) + data.unit : short(x)));
    return texts.map((text, at) => (texts[1] ? `${data.outputs[at]} ${text}` : text)).join(", ");
  }

  const scoreOf = (test) =>
    ` (${isNaN(test.score) ? "no face found" : short(test.score, precision)})`;

  // A pair was accepted if it is genuine and right, or an impostor and wrong.
  function answerOf(test, accepted = test.truth !== test.error) {
    if (ofPairs) return PAIR_KINDS[Number(accepted)];
    if (data.kind !== "values") return describe(test.answer);
    if (inputs.tolerance.parentElement.hidden) return test.error ? "fails" : "succeeds";
    const [{ label, scale }] = test.method.metrics;
    return `${label} ${short(test.values[0] * scale)}`;
  }

  // Each of `answers` is [who, what, whether that is wrong, any words to follow].
  function card(test, answers, remark) {
    const line = ([who, what, wrong, after = ""]) => {
      const key = element("span", "", named(who), ": ");
      return element("div", wrong ? "wrong" : "", key, element("bdi", "", what), after);
    };
    const target = ofPairs ? PAIR_KINDS[test.truth] : describe(truthOf(test.sample));
    const stranger = data.kind === "labels" && isNaN(test.error) ? ", a stranger" : "";
    const truth = data.kind === "values" ? [] : [["Truth", target, false, stranger]];
    const lines = [...truth, ...answers].map(line);
    const notes = [remark, ...samplesOf(test).map((sample) => data.names[sample])].filter(Boolean);
    const pictures = samplesOf(test)
      .filter((sample) => faces[sample])
      .map((sample) => Object.assign(new Image(), { src: faces[sample], alt: data.names[sample] }));
    const caption = element("figcaption", "", ...lines);
    caption.append(...notes.map((note) => element("small", "", note)));
    return element("figure", ofPairs ? "pair" : "", ...pictures, caption);
  }

  // The errors of one method or two

  function showScores() {
    const percent = (tests) => fixed(100 * mean(tests, (test) => test.error));
    const { metrics } = methods[0];
    const rows = methods.map(({ label, tests }) => {
      const counted = tests.filter((test) => !isNaN(test.error));
      const scores = ofPairs
        ? [0, 1].map((same) => percent(tests.filter((test) => test.truth === same)))
        : metrics.map(({ scale }, at) => fixed(scale * mean(counted, (test) => test.values[at])));
      const counts = [counted.filter(isWrong), counted].map((own) => sum(own, (t) => t.weight));
      return [named(label), ...scores, counts.map(whole).join(" of ")];
    });
    const rates = ofPairs ? PAIR_RATES : metrics.map(({ label }) => label);
    part("scores").replaceChildren(table(["Method", ...rates, "Errors"], rows));
  }

  // Gives [first method's test, second's]. Where each kept its own pairs, one may be missing.
  function matched() {
    const [first, second] = methods;
    const aligned = (name) => first.columns[name] === second.columns[name];
    if (!second || ["split", "sample", "other"].every(aligned)) {
      return first.tests.map((test, at) => (second ? [test, second.tests[at]] : [test]));
    }
    const keyOf = (test) => [test.split, ...samplesOf(test)].join();
    return grouped([...first.tests, ...second.tests], keyOf);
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
    if (unmatched.length) sides.push(["One, and the other didn't keep the pair", unmatched]);
    offer(inputs.side, sides.map(([text, own], at) => [`${text} (${whole(own.length)})`, `${at}`]));

    function severity(tests) {
      const test = tests.find(isWrong);
      if (ofPairs) return Math.abs(test.score - array(test.method.thresholds)[test.split]) || 0;
      return data.kind === "labels" ? test.score || 0 : test.error;
    }
    const errors = sides[inputs.side.value][1].sort((a, b) => severity(b) - severity(a));
    const repeats = grouped(errors, ([test]) => samplesOf(test).join());
    if (data.kind === "labels") repeats.sort((a, b) => b.length - a.length);
    const cards = repeats.slice(0, limit).map(([tests, ...more]) => {
      const answers = tests.map((test) => {
        const who = methods[1] ? test.method.label : "Answer";
        return [who, answerOf(test), isWrong(test), ofPairs ? scoreOf(test) : ""];
      });
      return card(tests[0], answers, more.length ? `Wrong ${more.length + 1} times` : "");
    });
    part("errors").replaceChildren(...cards);
    const noun = (ofPairs ? "pair" : "sample") + (repeats[1] ? "s" : "");
    const again = errors.length > repeats.length ? `, with ${whole(errors.length)} errors` : "";
    const key = `Wrong answers are red${ofPairs ? ", and scores are in brackets" : ""}.`;
    const count = `Showing ${whole(cards.length)} of ${whole(repeats.length)} ${noun}${again}.`;
    part("count").textContent = errors.length ? `${count} ${key}` : "No errors.";
    inputs.more.hidden = repeats.length <= limit;
  }

  // The threshold

  const isGenuine = (test) => (ofPairs ? test.truth === 1 : test.error === 0);
  const along = (score) => (score - inputs.slider.min) / (inputs.slider.max - inputs.slider.min);

  function startThreshold() {
    const [method] = methods;
    const scores = "score" in method.columns ? array(method.columns.score) : [];
    const finite = scores.filter(isFinite).sort();
    part("threshold").hidden = !finite.length;
    if (!finite.length) return;
    const trained = array(method.thresholds).filter(isFinite);
    const tenth = finite[Math.floor(finite.length / 10)];
    const start = trained.length ? sum(trained, Number) / trained.length : tenth;
    const margin = (finite.at(-1) - finite[0]) / 50 || 1;
    // Scores that lie close together, such as 0.99991 and 0.99997, need more digits.
    precision = Math.max(4, 2 + Math.ceil(Math.log10(Math.abs(finite[0]) / margin)));
    Object.assign(inputs.slider, { min: finite[0] - margin, max: finite.at(-1) + margin });
    inputs.threshold.value = inputs.slider.value = short(start, precision);
    part("threshold-title").textContent = `The threshold of ${method.label}`;
  }

  function showHistograms() {
    scored = methods[0].tests.filter((test) => isFinite(test.score));
    scored.sort((a, b) => a.score - b.score);
    for (const [name, genuine] of [["right", true], ["wrong", false]]) {
      const bins = new Array(BINS).fill(0);
      for (const test of scored.filter((test) => isGenuine(test) === genuine)) {
        bins[Math.floor(BINS * along(test.score))] += test.weight;
      }
      const top = Math.max(...bins) * 1.05 || 1;
      const steps = bins.map((weight, at) => `V${1 - weight / top}H${(at + 1) / BINS}`);
      root.querySelector(`path.${name}`).setAttribute("d", `M0 1${steps.join("")}V1`);
    }
  }

  function showThreshold() {
    const threshold = inputs.threshold.valueAsNumber;
    if (isNaN(threshold)) return;
    const { tests } = methods[0];
    const accepted = (test) => test.score > threshold;
    const known = (test) => !isNaN(test.error);
    const rates = ofPairs
      ? [
          ["False accepts", (test) => !test.truth, accepted],
          ["False rejects", (test) => test.truth, (test) => !accepted(test)],
        ]
      : [
          ["Accepted with a wrong label", known, (test) => accepted(test) && test.error > 0],
          ["Rejected", known, (test) => !accepted(test)],
          ["Strangers accepted", (test) => !known(test), accepted],
        ];
    const rows = rates.flatMap(([name, among, fails]) => {
      const own = tests.filter(among);
      const counts = [own.filter(fails), own].map((some) => whole(sum(some, (t) => t.weight)));
      return own.length ? [[name, fixed(100 * mean(own, fails)), counts.join(" of ")]] : [];
    });
    part("rates").replaceChildren(table(["Error", "Rate (%)", "Count"], rows));
    root.querySelector("path.cut").setAttribute("d", `M${along(threshold)} 0V1`);

    function beside(test) {
      const wrong = ofPairs ? isGenuine(test) !== accepted(test) : !isGenuine(test);
      return card(test, [["Answer", answerOf(test, accepted(test)), wrong, scoreOf(test)]]);
    }
    const cut = scored.length - scored.filter(accepted).length;
    const below = scored.slice(Math.max(0, cut - CARDS_BESIDE), cut).reverse();
    part("rejected").replaceChildren(...below.map(beside));
    part("accepted").replaceChildren(...scored.slice(cut, cut + CARDS_BESIDE).map(beside));
  }

  // The controls

  function update(changed) {
    const setting = data.settings[inputs.setting.value];
    if (changed === "setting") {
      const options = setting.methods.map(({ label }) => [label, label]);
      offer(inputs.first, options);
      offer(inputs.second, options[1] ? [["No other", ""], ...options] : []);
      inputs.tolerance.value = setting.tolerance ?? 0;
      inputs.tolerance.parentElement.hidden = setting.tolerance === null;
    }
    if (inputs.second.value === inputs.first.value) inputs.second.value = "";
    const chosen = [inputs.first.value, inputs.second.value];
    methods = chosen.flatMap((label) => setting.methods.filter((method) => method.label === label));
    methods = methods.map((method) => ({ ...method, tests: testsOf(method) }));
    limit = changed === "more" ? 2 * limit : CARDS;
    part("averaged").hidden = !array(methods[0].columns.split).some(Boolean);
    if (changed === "setting" || changed === "first") startThreshold();
    showScores();
    showErrors();
    if (part("threshold").hidden) return;
    showHistograms();
    showThreshold();
  }

  const present = (place) => [...new Set(array(place))].sort((a, b) => a - b);
  const tested = data.classes.length ? present(data.truth[0]) : [];
  const classes = tested.map((code) => [data.classes[code], `${code}`]);
  classes.sort(([a], [b]) => collator.compare(a, b));
  const subgroups = data.columns.flatMap(({ name, values, codes }, column) => [
    ...present(codes).map((code) => [`${name}=${values[code]}`, `${column} ${code}`]),
    ...(ofPairs ? [[`${name}=(mixed)`, `${column} mixed`]] : []),
  ]);
  offer(inputs.setting, data.settings.map(({ label }, at) => [label, `${at}`]));
  offer(inputs.label, [["All", ""], ...classes]);
  offer(inputs.subgroup, [["All", ""], ...subgroups]);

  form.addEventListener("input", ({ target }) => {
    if (target === inputs.slider) inputs.threshold.value = short(target.valueAsNumber, precision);
    if (target === inputs.threshold) inputs.slider.value = target.value;
    if (target === inputs.slider || target === inputs.threshold) showThreshold();
    else update(target.name);
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  inputs.more.addEventListener("click", () => update("more"));
  update("setting");
  form.hidden = false;
}

document.querySelectorAll(".explorer").forEach(explore);
