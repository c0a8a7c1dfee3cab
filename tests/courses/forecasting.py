"""Forecasting a time series: windows, a baseline, a learning-rate search and an RNN."""

import numpy as np
import tensorflow as tf
import tensorflow.keras.backend as K

time = np.arange(240, dtype="float32")
noise = np.random.RandomState(42).randn(240) * 0.5
series = (10 + 0.01 * time + 8 * np.sin(time * 2 * np.pi / 12) + noise).astype("float32")
split_time, window_size = 172, 12
x_train, x_valid = series[:split_time], series[split_time:]

naive_mae = tf.keras.metrics.mae(x_valid, series[split_time - 1 : -1]).numpy()
print("Naive forecast:", naive_mae)


def windowed_dataset(series, window_size, batch_size):
    dataset = tf.data.Dataset.from_tensor_slices(tf.expand_dims(series, axis=-1))
    dataset = dataset.window(window_size + 1, shift=1, drop_remainder=True)
    dataset = dataset.flat_map(lambda window: window.batch(window_size + 1))
    dataset = dataset.map(lambda window: (window[:-1], window[-1]))
    return dataset.batch(batch_size).cache().prefetch(1)


def split_window(features):
    inputs, labels = features[:, slice(0, window_size), :], features[:, window_size:, :]
    labels = tf.stack([labels[:, 0, 0]], axis=-1)
    inputs.set_shape([None, window_size, None])
    return inputs, labels


train_set = windowed_dataset(x_train, window_size, 32)
valid_set = tf.keras.utils.timeseries_dataset_from_array(
    data=series[split_time - window_size :, np.newaxis],
    targets=None,
    sequence_length=window_size + 1,
    batch_size=34,
).map(split_window)
example_inputs, example_labels = next(iter(valid_set))
print(f"Inputs shape (batch, time, features): {example_inputs.shape}")

tf.keras.backend.clear_session()
norm = tf.keras.layers.Normalization(axis=None)
norm.adapt(x_train)
model = tf.keras.models.Sequential(
    [
        tf.keras.Input(shape=(window_size, 1)),
        norm,
        tf.keras.layers.Conv1D(filters=4, kernel_size=3, padding="causal", activation="tanh"),
        tf.keras.layers.GRU(8),
        tf.keras.layers.Dense(1),
        tf.keras.layers.Lambda(lambda x: x * 10.0 + 10.0),
    ]
)
rng = np.random.default_rng(0)
for weight in model.trainable_weights:
    weight.assign(rng.normal(0, 0.3, weight.shape))
init_weights = model.get_weights()

lr_schedule = tf.keras.callbacks.LearningRateScheduler(lambda epoch: 1e-4 * 10 ** (epoch / 2))
optimizer = tf.keras.optimizers.SGD(momentum=0.9)


def rmse(y_true, y_pred):
    return K.sqrt(K.mean(K.square(y_pred - y_true)))


model.compile(loss=tf.keras.losses.Huber(), optimizer=optimizer, metrics=["mae", rmse])
history = model.fit(train_set, epochs=3, callbacks=[lr_schedule], verbose=0)
print(history.history["learning_rate"], history.history["rmse"])


class myCallback(tf.keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs={}):
        if logs.get("val_mae") < 1.2:
            print("The error is low enough after epoch", epoch)
            self.model.stop_training = True


model.set_weights(init_weights)
model.optimizer.learning_rate.assign(3e-3)
model.fit(train_set, epochs=50, validation_data=valid_set, callbacks=[myCallback()], verbose=0)
forecast = model.predict(valid_set, verbose=0).squeeze()
mae = tf.keras.metrics.mae(x_valid, forecast).numpy()
print(f"Model: {mae}")
assert mae < naive_mae / 2
