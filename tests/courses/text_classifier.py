"""Classifying film reviews, from a folder of text files to a model that takes raw strings."""

import pathlib
import random
import re
import string

import numpy as np
import tensorflow as tf
from tensorflow.keras import layers, losses

tf.keras.utils.set_random_seed(42)
chooser = random.Random(0)
moods = {"neg": ["Dull", "awful", "BORING"], "pos": ["Great", "superb", "MOVING"]}
for label, words in moods.items():
    folder = pathlib.Path("reviews") / label
    folder.mkdir(parents=True)
    for i in range(20):
        first, second = chooser.choices(words, k=2)
        (folder / f"{i}.txt").write_text(
            f"{first} film!<br />The plot, {second}" + " too" * (i % 3)
        )

options = {"batch_size": 8, "validation_split": 0.2, "seed": 42}
raw_train_ds = tf.keras.utils.text_dataset_from_directory("reviews", subset="training", **options)
raw_val_ds = tf.keras.utils.text_dataset_from_directory("reviews", subset="validation", **options)
print("Label 0 corresponds to", raw_train_ds.class_names[0])
print("Batches:", tf.data.experimental.cardinality(raw_train_ds).numpy())
for text_batch, label_batch in raw_train_ds.take(1):
    review = text_batch.numpy()[0].decode("utf-8")
    assert review.split()[0] in moods[raw_train_ds.class_names[label_batch[0]]]


@tf.keras.utils.register_keras_serializable()
def custom_standardization(input_data):
    lowercase = tf.strings.lower(input_data)
    stripped_html = tf.strings.regex_replace(lowercase, "<br />", " ")
    return tf.strings.regex_replace(stripped_html, "[%s]" % re.escape(string.punctuation), "")


vectorize_layer = layers.TextVectorization(
    standardize=custom_standardization, max_tokens=20, output_mode="int", output_sequence_length=8
)
vectorize_layer.adapt(raw_train_ds.map(lambda x, y: x))
print(" ".join(vectorize_layer.get_vocabulary()))


def vectorize_text(text, label):
    text = tf.expand_dims(text, -1)
    return vectorize_layer(text), label


print("Vectorized review", vectorize_text(tf.constant("A GREAT plot."), 1)[0].numpy())
AUTOTUNE = tf.data.AUTOTUNE
train_ds = raw_train_ds.map(vectorize_text).cache().prefetch(buffer_size=AUTOTUNE)
val_ds = raw_val_ds.map(vectorize_text).cache().prefetch(buffer_size=AUTOTUNE)

model = tf.keras.Sequential(
    [
        layers.Embedding(20, 8, mask_zero=True),
        layers.Dropout(0.1),
        layers.GlobalAveragePooling1D(),
        layers.Dense(1),
    ]
)
model.compile(
    loss=losses.BinaryCrossentropy(from_logits=True),
    optimizer=tf.keras.optimizers.Adam(0.05),
    metrics=[tf.metrics.BinaryAccuracy(threshold=0.0)],
)
history = model.fit(train_ds, validation_data=val_ds, epochs=10, verbose=0)
print(sorted(history.history.keys()))

export_model = tf.keras.Sequential([vectorize_layer, model, layers.Activation("sigmoid")])
export_model.compile(loss=losses.BinaryCrossentropy(), optimizer="adam", metrics=["accuracy"])
loss, accuracy = export_model.evaluate(raw_val_ds, verbose=0)
assert accuracy == 1.0

examples = tf.constant(["The film was great, superb!", "The film was dull... awful."])
scores = export_model.predict(examples, verbose=0)
assert scores[0, 0] > 0.5 > scores[1, 0]
export_model.save("reviews.keras")
np.testing.assert_allclose(tf.keras.models.load_model("reviews.keras")(examples), scores, atol=1e-5)
