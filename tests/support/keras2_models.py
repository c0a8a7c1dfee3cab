"""Models and optimizers of Keras 2. Each is made from `k`, which is `tf_keras`, and `tf`."""

import numpy as np


def stack(k, shape, *layers):
    return k.Sequential([k.Input(shape), *layers])


def dense(k, tf):
    L = k.layers
    first = L.Dense(
        4,
        kernel_regularizer=k.regularizers.L1L2(0.01, 0.02),
        activity_regularizer="l2",
        kernel_constraint=k.constraints.MaxNorm(1.0),
        kernel_initializer="he_normal",
        input_shape=(5,),
        name="block/first",
    )
    curves = [L.LeakyReLU(0.1), L.PReLU(), L.ELU(0.5), L.ThresholdedReLU(0.1), L.ReLU(2.0, 0.1)]
    norms = [L.BatchNormalization(), L.LayerNormalization(), L.GroupNormalization(2)]
    rest = [L.Dropout(0.0), L.Dense(3, "hard_sigmoid"), L.Dense(3, L.LeakyReLU(0.2)), L.Softmax()]
    return k.Sequential([first, *norms, *curves, L.UnitNormalization(), *rest])


def without_input(k, tf):
    model = k.Sequential([k.layers.Dense(4, "swish"), k.layers.Dense(2)])
    model.build((None, 3))
    return model


def convolutions(k, tf):
    L = k.layers
    return stack(
        k,
        (6, 6, 2),
        L.ZeroPadding2D(((1, 0), (0, 1))),
        L.Conv2D(4, 2, groups=1, dilation_rate=2),
        L.SeparableConv2D(3, 2, depth_multiplier=2),
        L.DepthwiseConv2D(2, padding="same"),
        L.Conv2DTranspose(2, 3, strides=2),
        L.SpatialDropout2D(0.0),
        L.Cropping2D(1),
        L.MaxPooling2D(),
        L.UpSampling2D(interpolation="bilinear"),
        L.Reshape((-1, 4)),
        L.Conv1D(3, 2, padding="causal"),
        L.SeparableConv1D(3, 2),
        L.DepthwiseConv1D(2),
        L.Conv1DTranspose(2, 2),
        L.SpatialDropout1D(0.0),
        L.AveragePooling1D(),
        L.GlobalMaxPooling1D(),
    )


def channels_first(k, tf):
    L, first = k.layers, {"data_format": "channels_first"}
    layers = [
        L.ZeroPadding2D(**first),
        L.BatchNormalization(1, fused=False),
        L.UpSampling2D(**first),
    ]
    return stack(k, (2, 3, 3), *layers, L.Flatten(**first), L.Dense(2))


def recurrent(k, tf):
    L = k.layers
    tokens = k.Input((4,), dtype="int32")
    x = L.Embedding(5, 3, mask_zero=True, input_length=4)(tokens)
    x, *state = L.LSTM(3, return_sequences=True, return_state=True)(x)
    x = L.LSTM(3, recurrent_activation="hard_sigmoid", return_sequences=True)(x, state)
    x = L.GRU(3, reset_after=False, return_sequences=True)(x, initial_state=state[0])
    x = L.Bidirectional(L.GRU(2, return_sequences=True))(x)
    x = L.TimeDistributed(L.Dense(3))(x)
    x = L.RNN([L.LSTMCell(2), L.GRUCell(2)], return_sequences=True)(x)
    return k.Model(tokens, L.SimpleRNN(2, go_backwards=True)(x))


def conv_lstm(k, tf):
    L = k.layers
    frames = k.Sequential([L.BatchNormalization(trainable=False), L.Conv2D(1, 1)])
    return stack(k, (2, 3, 3, 1), L.TimeDistributed(frames), L.ConvLSTM2D(2, 2), L.Flatten())


def attention(k, tf):
    L = k.layers
    a, b = k.Input((3, 4)), k.Input((2, 4))
    x = L.MultiHeadAttention(2, 3)(a, b)
    x = L.MultiHeadAttention(1, 2)(query=x, value=x, use_causal_mask=True)
    x = L.Attention(use_scale=True)([x, b])
    x = L.AdditiveAttention()([x, b])
    return k.Model([a, b], L.EinsumDense("abc,cd->abd", (None, 2), bias_axes="d")(x))


def preprocessing(k, tf):
    L = k.layers
    normalization = L.Normalization()
    normalization.adapt(np.arange(96.0).reshape(2, 4, 4, 3) / 50)
    idle = [L.RandomRotation(0.0), L.RandomZoom(0.0), L.RandomTranslation(0.0, 0.0)]
    sizes = [L.Resizing(6, 6), L.CenterCrop(4, 4), L.Rescaling(2.0, 0.5)]
    given = L.Normalization(mean=[1.0, 2.0, 3.0], variance=[2.0, 2.0, 1.0])
    return stack(k, (4, 4, 3), *idle, *sizes, normalization, given, L.Flatten(), L.Dense(2))


def operations(k, tf):
    inputs = k.Input((4, 6))
    x = k.layers.Dense(6)(inputs)
    x = (1.0 - x) * x / 2 + tf.nn.relu6(x) ** 2 - np.arange(6, dtype="float32")
    a, b = tf.split(x, 2, axis=-1)
    x = tf.concat([tf.tanh(a), tf.nn.softmax(b), x[:, :, ::2]], axis=2)
    x = tf.reshape(tf.transpose(x, [0, 2, 1]), (-1, 6, 6))
    x = tf.reshape(tf.matmul(x, x, transpose_b=True), [tf.shape(x)[0], 4, 9])
    x = tf.clip_by_value(x, -5.0, 5.0) + tf.reduce_mean(x, axis=1, keepdims=True)
    x = tf.where(x > 0.1, x, tf.cast(x < 0, "float32"))
    x = tf.pad(tf.squeeze(tf.expand_dims(x, 1), 1), [[0, 0], [1, 0], [0, 0]])
    return k.Model(inputs, tf.math.l2_normalize(tf.stack([x[:, -1], x[:, 1]], 1), axis=-1))


def nested(k, tf):
    L = k.layers
    inner = k.Input((3,))
    x = L.BatchNormalization()(L.Dense(3, trainable=False)(inner))
    encoder = k.Model(inner, L.Dense(3)(x))
    frozen = stack(k, (3,), L.BatchNormalization(), L.Dense(3))
    frozen.trainable = False
    late = k.Sequential([L.BatchNormalization(), L.Dense(3)])
    shared = L.Dense(3)
    a, b = k.Input((3,)), k.Input((3,))
    x = L.Add()([encoder(a), frozen(encoder(shared(b)), training=False)])
    x = L.Concatenate()([late(shared(x)), L.Dot(1)([a, x])])
    return k.Model([a, b], [L.Dense(1, name="one")(x), L.Dense(2, name="two")(x)])


MODELS = [
    dense,
    without_input,
    convolutions,
    channels_first,
    recurrent,
    conv_lstm,
    attention,
    preprocessing,
    operations,
    nested,
]

OPTIMIZERS = {
    "sgd": lambda o: o.SGD(0.1),
    "sgd_momentum": lambda o: o.SGD(o.schedules.ExponentialDecay(0.1, 2, 0.5), momentum=0.9),
    "adam": lambda o: o.Adam(0.01, amsgrad=True, clipnorm=0.5),
    "adam_ema": lambda o: o.Adam(0.01, use_ema=True),
    "adamw": lambda o: o.AdamW(0.01),
    "adamax": lambda o: o.Adamax(0.01),
    "nadam": lambda o: o.Nadam(0.01),
    "rmsprop": lambda o: o.RMSprop(0.01),
    "rmsprop_centered": lambda o: o.RMSprop(0.01, momentum=0.5, centered=True),
    "adagrad": lambda o: o.Adagrad(0.1),
    "adadelta": lambda o: o.Adadelta(1.0),
    "adafactor": lambda o: o.Adafactor(0.01),
    "ftrl": lambda o: o.Ftrl(0.1),
    "lion": lambda o: o.Lion(0.01),
    "legacy_sgd": lambda o: o.legacy.SGD(0.1, momentum=0.9, decay=0.3),
    "legacy_adam": lambda o: o.legacy.Adam(0.01, amsgrad=True),
    "legacy_adamax": lambda o: o.legacy.Adamax(0.01),
    "legacy_rmsprop": lambda o: o.legacy.RMSprop(0.01, momentum=0.5, centered=True),
    "legacy_adagrad": lambda o: o.legacy.Adagrad(0.1),
    "legacy_adadelta": lambda o: o.legacy.Adadelta(1.0),
    "legacy_ftrl": lambda o: o.legacy.Ftrl(0.1),
}


def data_for(model):
    """Return a batch of inputs and one of targets, as lists."""
    rng = np.random.default_rng(0)
    draw = lambda x: rng.uniform(0, 4 if "int" in str(x.dtype) else 1, (4, *x.shape[1:]))
    batch = lambda xs: [draw(x).astype(getattr(x.dtype, "name", x.dtype)) for x in xs]
    return batch(model.inputs), batch(model.outputs)
