"""Options for a pipeline. All are hints about speed, and none changes its elements."""

import enum
from dataclasses import dataclass, field, fields, make_dataclass, replace
from typing import Any


class AutoShardPolicy(enum.IntEnum):
    """How TensorFlow shares a dataset among machines. Here, use `Dataset.shard`."""

    OFF = -1
    AUTO = 0
    FILE = 1
    DATA = 2
    HINT = 3


def _group(name: str, options: str, **defaults: Any) -> Any:
    """Return a class with these options. It has slots, so a misspelled one is an error."""
    values = dict.fromkeys(options.split()) | defaults
    return make_dataclass(name, [(n, Any, field(default=x)) for n, x in values.items()], slots=True)


AutotuneOptions = _group("AutotuneOptions", "enabled cpu_budget ram_budget autotune_algorithm")
DistributeOptions = _group(
    "DistributeOptions", "num_devices", auto_shard_policy=AutoShardPolicy.AUTO
)
ThreadingOptions = _group("ThreadingOptions", "max_intra_op_parallelism private_threadpool_size")
OptimizationOptions = _group(
    "OptimizationOptions",
    """apply_default_optimizations filter_fusion filter_parallelization inject_prefetch
    map_and_batch_fusion map_and_filter_fusion map_fusion map_parallelization noop_elimination
    parallel_batch shuffle_and_repeat_fusion""",
)


@dataclass(slots=True)
class Options:
    """Hints for `Dataset.with_options`. They are kept, but the order is always deterministic."""

    deterministic: bool | None = None
    experimental_deterministic: bool | None = None
    experimental_slack: bool | None = None
    autotune: Any = field(default_factory=AutotuneOptions)
    threading: Any = field(default_factory=ThreadingOptions)
    experimental_threading: Any = field(default_factory=ThreadingOptions)
    experimental_distribute: Any = field(default_factory=DistributeOptions)
    experimental_optimization: Any = field(default_factory=OptimizationOptions)

    def merge(self, options: "Options") -> "Options":
        """Return a copy, in which whatever `options` sets takes the place of what this one does."""
        return _merged(self, options)


def _merged(old: Any, new: Any) -> Any:
    changes, unset = {}, type(old)()
    for name in [option.name for option in fields(old)]:
        value = getattr(new, name)
        if hasattr(value, "__dataclass_fields__"):
            changes[name] = _merged(getattr(old, name), value)
        elif value != getattr(unset, name):
            changes[name] = value
    return replace(old, **changes)
