import inspect
import pickle

import numpy as np
import pytest

import lowlevel
from highlevel import optimizers
from highlevel.optimizers import SGD, Adam, RMSprop
from lowlevel import IndexedSlices, Variable, ops

pytestmark = pytest.mark.filterwarnings("error")

RULES = {
    "sgd": lambda: SGD(0.1),
    "clipped": lambda: SGD(0.1, clipvalue=2.5, loss_scale_factor=0.5),
    "nesterov": lambda: SGD(0.1, momentum=0.5, nesterov=True, global_clipnorm=4.0),
    "rmsprop": lambda: RMSprop(0.02, momentum=0.3, centered=True),
    "adam": lambda: Adam(0.1, amsgrad=True, use_ema=True, gradient_accumulation_steps=2),
    "adagrad": lambda: optimizers.Adagrad(0.5),
    "proximal": lambda: optimizers.ProximalAdagrad(0.5),
    "penalized": lambda: optimizers.ProximalGradientDescent(0.1, 0.01, 0.01),
    "scaled": lambda: optimizers.LossScaleOptimizer(optimizers.Nadam(0.1), 8.0, 3),
}
KINDS = [name for name in optimizers.__all__ if name[0].isupper() and "Optimizer" not in name]
each_rule = pytest.mark.parametrize("make", RULES.values(), ids=RULES)


class Halving(optimizers.schedules.LearningRateSchedule):
    def __init__(self, first):
        self.first = first

    def __call__(self, step):
        return self.first * 0.5 ** ops.cast(step, "float32")


def values(variables):
    return [variable.numpy().tolist() for variable in variables]


@each_rule
def test_a_compiled_step_builds_its_slots_and_finds_the_minimum(make, engine):
    optimizer, weight = make(), Variable([2.0, -1.0, 0.0])

    @lowlevel.jit
    def step():
        with lowlevel.GradientTape() as tape:
            loss = optimizer.scale_loss(ops.sum(ops.square(weight - 1)))
        optimizer.apply_gradients(zip(tape.gradient(loss, [weight]), [weight]))

    for _ in range(200):
        step()
    np.testing.assert_allclose(weight, 1, atol=0.05)


@each_rule
def test_slices_with_repeated_rows_train_like_the_dense_gradient(make, engine):
    def trained(form, wrap):
        optimizer, table = make(), Variable(np.ones((4, 2), "float32"))
        step = wrap(lambda grad: optimizer.apply([form(grad)], [table]))
        for rows in ([3, 1, 3], [0, 0, 0], [1, 2, 1], [3, 3, 2]):
            step(IndexedSlices([[1.0, -2.0], [0.5, 1.0], [2.0, 0.5]], rows, (4, 2)))
        return np.hstack([np.ravel(variable) for variable in [table, *optimizer.variables]])

    expected = trained(IndexedSlices.to_dense, lambda step: step)
    for wrap in (lambda step: step, lowlevel.jit):
        np.testing.assert_allclose(trained(lambda grad: grad, wrap), expected, rtol=1e-5)


@pytest.mark.parametrize("kind", ["SGD", "Adagrad", "ProximalGradientDescent", "ProximalAdagrad"])
def test_a_sparse_step_computes_nothing_of_a_tables_size_but_its_update(kind):
    optimizer, table = (
        getattr(optimizers, kind)(clipnorm=1.0),
        Variable(np.ones((1000, 2), "float32")),
    )
    grad = IndexedSlices([[1.0, 2.0]], [3], table.shape)
    graph = lowlevel.trace(lambda grad: optimizer.apply([grad], [table]), grad)
    large = [n.primitive for n in graph.nodes if n.outputs[0].shape == table.shape]
    assert {type(primitive).__name__ for primitive in large} == {"Scatter", "Assign"}


def test_a_compiled_step_sees_a_new_learning_rate(engine):
    optimizer, weight = SGD(1.0), Variable(0.0)
    step = lowlevel.jit(lambda: optimizer.apply([-1.0], [weight]))
    for rate in (0.5, 0, np.float32(2), ops.convert_to_tensor(4.0)):
        optimizer.learning_rate = rate
        step()
    assert (float(weight), int(optimizer.iterations)) == (6.5, 4)
    assert optimizer.get_config()["learning_rate"] == 4


def test_a_schedule_sets_the_rate_and_is_kept_in_the_config(engine):
    config = optimizers.serialize(SGD(Halving(2.0)))
    optimizer, weight = optimizers.deserialize(config, {"Halving": Halving}), Variable(0.0)
    step = lowlevel.jit(lambda: optimizer.apply([-1.0], [weight]))
    step(), step(), step()
    assert (float(weight), len(optimizer.variables)) == (3.5, 1)
    with pytest.raises(TypeError, match="schedule"):
        optimizer.learning_rate = 0.1


def test_a_schedule_that_is_set_after_compiling_takes_effect(engine):
    optimizer, weight = SGD(1.0), Variable(0.0)
    step = lowlevel.jit(lambda: optimizer.apply([-1.0], [weight]))
    step()
    optimizer.learning_rate = Halving(20.0)
    step()
    optimizer.learning_rate = Halving(4.0)
    optimizer.learning_rate = Halving(400.0)
    step()
    assert float(weight) == 111


@pytest.mark.parametrize("wrap", [lambda step: step, lowlevel.jit])
def test_a_stateless_step_returns_what_a_real_one_would_assign(wrap, engine):
    optimizer, weight = SGD(0.5, momentum=0.5), Variable([1.0])
    optimizer.build([weight])
    state = [np.int64(7), np.float32(2), np.float32([4])]
    weights, state = wrap(optimizer.stateless_apply)(state, [np.float32([3])], [np.float32([10])])
    assert (values(weights), values(state)) == ([[6]], [8, 2, [-4]])
    assert values([weight, *optimizer.variables]) == [[1], 0, 0.5, [0]]
    with pytest.raises(ValueError, match="2 values for 3 variables"):
        optimizer.stateless_apply(state[:2], [[3.0]], weights)


def test_an_overflow_skips_the_step_without_a_branch(engine):
    optimizer, weight = optimizers.LossScaleOptimizer(SGD(1.0), 4.0, 2), Variable(0.0)
    step = lambda grad: optimizer.apply([optimizer.scale_loss(grad)], [weight])
    compiled, seen = lowlevel.jit(step), []
    for grad in np.float32([-1, -1, np.nan, -3e38, -1]):
        compiled(grad)
        seen.append(values([weight, optimizer.dynamic_scale, optimizer.iterations]))
    assert seen == [[1, 4, 1], [2, 8, 2], [2, 4, 2], [2, 2, 2], [3, 2, 3]]
    if engine == "cpu":
        assert compiled._prepare_repeat(np.float32([1]))[0].program.fallback_nodes == 0


@pytest.mark.parametrize("kind", KINDS)
def test_help_shows_the_shared_arguments_and_a_config_keeps_them(kind):
    made = getattr(optimizers, kind)(clipnorm=2.0, weight_decay=0.5)
    config = optimizers.get(optimizers.serialize(made)).get_config()
    assert (config["clipnorm"], config["weight_decay"]) == (2, 0.5)
    assert {*inspect.signature(type(made)).parameters} == {*config, "kwargs"}


def test_legacy_names_are_the_same_optimizers():
    legacy = optimizers.legacy
    assert all(getattr(legacy, name) is getattr(optimizers, name) for name in legacy.__all__)


@pytest.mark.parametrize(
    ("kind", "arguments", "name"),
    [
        ("ExponentialDecay", (0.1, 0, 0.5), "decay_steps"),
        ("CosineDecay", ([0.1], 10), "initial_learning_rate"),
        ("CosineDecayRestarts", (0.1, -1), "first_decay_steps"),
        ("PiecewiseConstantDecay", ([1, 2], [0.1, 0.2]), "values"),
        ("PiecewiseConstantDecay", ([2, 1], [0.1, 0.2, 0.3]), "boundaries"),
    ],
)
def test_a_bad_schedule_is_refused_by_name(kind, arguments, name):
    with pytest.raises(ValueError, match=f"`{name}`"):
        getattr(optimizers.schedules, kind)(*arguments)


def test_a_function_may_give_the_rate():
    weight = Variable(0.0)
    SGD(lambda: 0.25).apply([-1.0], [weight])
    assert float(weight) == 0.25


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_slots_have_the_type_of_their_weight(dtype):
    optimizer, weight = Adam(0.125, weight_decay=1.0, clipnorm=1.0), Variable([1.0], dtype=dtype)
    optimizer.apply([[3.0]], [weight])
    assert [slot.dtype for slot in optimizer.variables[2:]] == [dtype, dtype]
    np.testing.assert_allclose(weight, 0.75, rtol=5e-3)


def test_a_weight_without_a_gradient_is_named_and_left_alone():
    used, idle = Variable(1.0), Variable(1.0, name="idle")
    with pytest.warns(UserWarning, match="'idle'"):
        SGD(0.5, weight_decay=1.0).apply([1.0, None], [used, idle])
    assert values([used, idle]) == [0, 1]


def test_averages_do_not_replace_weights_that_took_no_step():
    optimizer, weight = SGD(use_ema=True), Variable(3.0)
    optimizer.build([weight])
    optimizer.finalize_variable_values([weight])
    assert float(weight) == 3


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda o, w: o.apply([None, None]), "No gradients"),
        (lambda o, w: o.apply([[1.0, 1.0]]), "1 gradients for 2 variables"),
        (lambda o, w: o.apply([[1.0, 1.0], [1.0]]), r"shape \(2,\).*shape \(1,\)"),
        (lambda o, w: o.apply([[1.0, 1.0], 1.0], [w[0], Variable(1.0)]), "Unknown variable"),
        (lambda o, w: o.apply([[1.0, 1.0], IndexedSlices([1.0], [2], (2,))]), "out of range"),
        (lambda o, w: o.set_weights([5, 0.5, [1, 1], [1, 1], [1, 1], [1]]), "shape"),
        (lambda o, w: o.set_weights([5, 0.5]), "6 variables"),
        (lambda o, w: o.exclude_from_weight_decay(w), "before"),
        (lambda o, w: setattr(o, "learning_rate", [0.1, 0.2]), "single number"),
    ],
)
def test_a_refused_call_changes_nothing(mistake, message):
    optimizer, weights = Adam(), [Variable([1.0, 2.0]), Variable([3.0, 4.0])]
    optimizer.build(weights)
    before = values(weights + optimizer.variables)
    with pytest.raises(ValueError, match=message):
        mistake(optimizer, weights)
    assert values(weights + optimizer.variables) == before


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (SGD, {"learning_rate": [0.1]}),
        (SGD, {"learning_rate": "0.1"}),
        (SGD, {"learning_rate": 1}),
        (SGD, {"learning_rate": float("nan")}),
        (SGD, {"momentum": 1.5}),
        (SGD, {"lr": 0.1}),
        (SGD, {"decay": 1e-6}),
        (SGD, {"clipnorm": 1.0, "clipvalue": 1.0}),
        (SGD, {"clipnorm": -1.0}),
        (SGD, {"gradient_accumulation_steps": 1}),
        (SGD, {"ema_momentum": 2.0, "use_ema": True}),
        (SGD, {"ema_overwrite_frequency": 1.5, "use_ema": True}),
        (RMSprop, {"rho": np.array([0.9, 0.9])}),
        (Adam, {"beta_1": (0.9, 0.999)}),
        (Adam, {"weight_decay": [0.1]}),
        (optimizers.AdamW, {"weight_decay": None}),
        (optimizers.Lion, {"beta_1": 0.0}),
        (optimizers.Ftrl, {"learning_rate_power": 0.5}),
        (optimizers.Ftrl, {"l1_regularization_strength": -1.0}),
        (optimizers.ProximalAdagrad, {"initial_accumulator_value": 0.0}),
        (optimizers.LossScaleOptimizer, {"inner_optimizer": "adam"}),
        (optimizers.LossScaleOptimizer, {"clipnorm": 1.0, "inner_optimizer": None}),
    ],
    ids=str,
)
def test_a_bad_hyperparameter_is_refused_by_name(kind, settings):
    with pytest.raises(ValueError, match=f"`{next(iter(settings))}`"):
        kind(**settings)


@pytest.mark.parametrize("rate", [0, 0.0])
@pytest.mark.parametrize("kind", KINDS)
def test_a_rate_of_zero_is_legal(kind, rate):
    optimizer, weight = getattr(optimizers, kind)(rate), Variable(1.0)
    optimizer.apply([1.0], [weight])
    assert float(weight) == 1
    assert np.isfinite(values(optimizer.variables)).all()


@each_rule
def test_training_goes_on_alike_after_saving_or_pickling(make):
    optimizer, weight, store = make(), Variable([1.0, 2.0]), {}
    for grad in ([1.0, -1.0], [2.0, 0.5], [0.3, 3.0]):
        optimizer.apply([grad], [weight])
    optimizer.save_own_variables(store)
    loaded, its_weight = optimizers.get(optimizers.serialize(optimizer)), Variable(weight.value)
    loaded.build([its_weight])
    loaded.load_own_variables(store)
    pickled, pickled_weight = pickle.loads(pickle.dumps((optimizer, weight)))
    for each in (optimizer, loaded, pickled):
        each.apply([[1.0, 1.0]])
    assert values([its_weight, pickled_weight]) == values([weight, weight])


def test_the_state_of_another_kind_of_optimizer_is_skipped_with_a_warning():
    optimizer = SGD()
    with pytest.warns(UserWarning, match="2 variables, but 3 were saved"):
        optimizer.load_own_variables({"0": 7, "1": 0.5, "2": [1.0]})
    assert int(optimizer.iterations) == 0


def test_a_subclass_may_change_the_gradient_and_pass_it_on():
    class Uphill(Adam):
        def update_step(self, gradient, variable, learning_rate):
            super().update_step(-gradient, variable, learning_rate)

    weight = Variable(0.0)
    Uphill(0.5).apply([2.0], [weight])
    assert float(weight) == pytest.approx(0.5, rel=1e-4)


def test_names_stand_for_new_optimizers():
    assert [type(optimizers.get(name)) for name in ("sgd", "rmsprop", "Adam")] == [
        SGD,
        RMSprop,
        Adam,
    ]
    with pytest.raises(ValueError, match="Did you mean 'adam'"):
        optimizers.get("adamm")
    with pytest.raises(ValueError, match="not an optimizer"):
        optimizers.get(print)
