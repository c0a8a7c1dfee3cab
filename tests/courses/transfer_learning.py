"""Transfer learning on a folder of pictures, with augmentation in the input pipeline."""

import os
import pathlib

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

AUTOTUNE, IMG_SIZE = tf.data.AUTOTUNE, 12
keras.utils.set_random_seed(42)
rng = np.random.default_rng(0)
data_dir = pathlib.Path("flowers")
for channel, name in [(0, "roses"), (2, "violets")]:
    os.makedirs(data_dir / name)
    for i in range(16):
        pixels = rng.integers(0, 90, (14 + i % 3, 16, 3), dtype="uint8")
        pixels[..., channel] += 140
        tf.io.write_file(str(data_dir / name / f"{i}.png"), tf.io.encode_png(pixels))

val_ds = keras.utils.image_dataset_from_directory(
    data_dir, shuffle=False, image_size=(IMG_SIZE, IMG_SIZE), batch_size=16
)
class_names = np.array(val_ds.class_names)
for image_batch, labels_batch in val_ds.take(1):
    print(image_batch.shape, labels_batch.shape, np.min(image_batch[0]), np.max(image_batch[0]))


def process_path(file_path):
    parts = tf.strings.split(file_path, os.path.sep)
    label = tf.argmax(parts[-2] == class_names)
    img = tf.io.decode_png(tf.io.read_file(file_path), channels=3)
    return tf.image.resize(img, [IMG_SIZE, IMG_SIZE]), label


def augment(image, label):
    image = tf.image.resize_with_crop_or_pad(image, IMG_SIZE + 2, IMG_SIZE + 2)
    image = tf.image.random_crop(image, size=[IMG_SIZE, IMG_SIZE, 3])
    image = tf.image.random_brightness(image, max_delta=20)
    if tf.random.uniform(()) > 0.5:
        image = tf.image.flip_left_right(image)
    return tf.clip_by_value(image, 0, 255), label


list_ds = tf.data.Dataset.list_files(str(data_dir / "*/*"), shuffle=False)
labeled_ds = list_ds.map(process_path, num_parallel_calls=AUTOTUNE)
for image, label in labeled_ds.skip(15).take(2):
    print(
        "Image shape:", image.numpy().shape, "Label:", label.numpy(), tf.reduce_mean(image).numpy()
    )

data_augmentation = keras.Sequential([layers.RandomFlip("vertical"), layers.RandomRotation(0.1)])
train_ds = labeled_ds.cache().shuffle(1000).map(augment, num_parallel_calls=AUTOTUNE).batch(8)
train_ds = train_ds.map(lambda x, y: (data_augmentation(x, training=True), y)).prefetch(AUTOTUNE)

# A small network with saved weights stands in for a published one.
pretrained = keras.Sequential(
    [
        keras.Input((IMG_SIZE, IMG_SIZE, 3)),
        layers.Conv2D(6, 3, strides=2),
        layers.BatchNormalization(),
        layers.ReLU(6.0),
        layers.DepthwiseConv2D(3, name="features"),
        layers.Flatten(),
        layers.Dense(10),
    ]
)
for weight in pretrained.trainable_weights:
    weight.assign(rng.normal(0.1, 0.4, weight.shape))
pretrained.save("pretrained.keras")

pretrained = keras.models.load_model("pretrained.keras")
base_model = keras.Model(pretrained.inputs[0], pretrained.get_layer("features").output)
base_model.trainable = False
inputs = keras.Input(shape=(IMG_SIZE, IMG_SIZE, 3))
x = keras.applications.mobilenet_v2.preprocess_input(inputs)
x = base_model(x, training=False)
features = layers.GlobalAveragePooling2D()(x)
model = keras.Model(inputs, layers.Dense(1)(layers.Dropout(0.1)(features)))
print(keras.Model(inputs, features)(image_batch)[0].numpy(), len(model.trainable_variables))


def train(rate, **epochs):
    model.compile(
        optimizer=keras.optimizers.RMSprop(learning_rate=rate),
        loss=keras.losses.BinaryCrossentropy(from_logits=True),
        metrics=[keras.metrics.BinaryAccuracy(threshold=0, name="accuracy")],
    )
    return model.fit(train_ds, validation_data=val_ds, verbose=0, **epochs)


frozen = base_model.get_weights()
history = train(0.1, epochs=10)
assert all((a == b).all() for a, b in zip(frozen, base_model.get_weights()))

base_model.trainable = True
for layer in base_model.layers[:-1]:
    layer.trainable = False
history_fine = train(0.01, epochs=12, initial_epoch=len(history.epoch))
print(history_fine.epoch, len(model.trainable_variables))
assert history_fine.history["val_accuracy"][-1] > 0.9
assert not np.allclose(frozen[-2], base_model.get_weights()[-2])
