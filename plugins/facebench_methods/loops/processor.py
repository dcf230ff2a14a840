"""The processor that the vector loops are compiled for, and compiling for it with LLVM."""

import ctypes
import functools
import os
from collections.abc import Callable
from dataclasses import dataclass

from llvmlite import binding, ir

_PROBE = """define void @probe(<16 x float>* %place) {
  %x = load <16 x float>, <16 x float>* %place
  %square = fmul contract <16 x float> %x, %x
  %y = fadd contract <16 x float> %square, %x
  store <16 x float> %y, <16 x float>* %place
  ret void
}"""

binding.initialize_all_targets()
binding.initialize_all_asmprinters()


@dataclass(frozen=True)
class Processor:
    """A processor as LLVM names it."""

    triple: str
    name: str
    features: str

    @functools.cached_property
    def register_bytes(self) -> int:
        """The width of a vector register."""
        return 64 if "%zmm" in self._probe else 32 if "%ymm" in self._probe else 16

    @property
    def fuses(self) -> bool:
        """Whether a multiply-add is one instruction."""
        return "fmadd" in self._probe or "fmla" in self._probe

    @property
    def registers(self) -> int:
        """How many vector registers there are."""
        return 16 if self.triple.startswith("x86") and self.register_bytes < 64 else 32

    def assembly(self, module: ir.Module | str) -> str:
        """Translate a module for reading, with loops and spills marked, on any machine."""
        machine = self._machine()
        machine.set_asm_verbosity(True)
        return str(machine.emit_assembly(self._parse(module)))

    def load(self, module: ir.Module) -> Callable[..., None]:
        """Compile a module's function "run", which takes addresses and sizes. It frees the GIL."""
        engine = binding.create_mcjit_compiler(self._parse(module), self._machine())
        engine.finalize_object()
        prototype = ctypes.CFUNCTYPE(
            None, *(ctypes.c_void_p for _ in module.get_global("run").args)
        )
        function = prototype(engine.get_function_address("run"))
        function.engine = engine  # type: ignore[attr-defined]  # it owns the machine code
        return function

    @functools.cached_property
    def _probe(self) -> str:
        """Show what LLVM makes of the name and the features, which imply further features."""
        return self.assembly(_PROBE)

    def _parse(self, module: ir.Module | str) -> binding.ModuleRef:
        parsed = binding.parse_assembly(str(module))
        parsed.triple = self.triple
        parsed.verify()
        return parsed

    def _machine(self) -> binding.TargetMachine:
        target = binding.Target.from_triple(self.triple)
        return target.create_target_machine(self.name, self.features, opt=2, jit=True)


def current() -> Processor:
    """Return this machine's processor, or the one that numba's two variables describe."""
    return _described(os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES"))


@functools.cache
def _described(name: str | None, features: str | None) -> Processor:
    if features is None:
        try:
            features = "" if name == "generic" else binding.get_host_cpu_features().flatten()
        except RuntimeError:  # LLVM can't list them on every system; the name then implies them
            features = ""
    return Processor(binding.get_process_triple(), name or binding.get_host_cpu_name(), features)
