"""Loading and preprocessing data: CSV shards, TFRecords, and a model with lookups."""

import numpy as np
import tensorflow as tf
from tensorflow.train import BytesList, Example, Feature, Features, FloatList, Int64List

rng = np.random.default_rng(0)
bonus = {"INLAND": -1.0, "NEAR BAY": 1.0, "ISLAND": 2.0}
filepaths = [f"housing_{part:02d}.csv" for part in range(3)]
for path in filepaths:
    with open(path, "w") as f:
        f.write("income,rooms,ocean,value\n")
        for row in range(16):
            income, rooms, ocean = rng.normal(4, 1), rng.integers(1, 5), rng.choice(list(bonus))
            value = 0.5 * income + bonus[ocean]
            f.write(f"{income:.3f},{rooms if row % 5 else ''},{ocean},{value:.3f}\n")


def parse_csv_line(line):
    defs = [0.0, 1, "", tf.constant([], dtype=tf.float32)]
    return tf.io.decode_csv(line, record_defaults=defs)


dataset = tf.data.Dataset.list_files("housing_*.csv", shuffle=False).interleave(
    lambda filepath: tf.data.TextLineDataset(filepath).skip(1), cycle_length=3
)
for line in dataset.take(4):
    print(line.numpy())

options = tf.io.TFRecordOptions(compression_type="GZIP")
with tf.io.TFRecordWriter("housing.tfrecord", options) as writer:
    for income, rooms, ocean, value in dataset.map(parse_csv_line):
        feature = {
            "income": Feature(float_list=FloatList(value=[income])),
            "rooms": Feature(int64_list=Int64List(value=[rooms])),
            "ocean": Feature(bytes_list=BytesList(value=[ocean.numpy()])),
            "past": Feature(float_list=FloatList(value=np.arange(rooms))),
            "value": Feature(bytes_list=BytesList(value=[tf.io.serialize_tensor(value).numpy()])),
        }
        writer.write(Example(features=Features(feature=feature)).SerializeToString())

raw_dataset = tf.data.TFRecordDataset(["housing.tfrecord"], compression_type="GZIP")
for raw_record in raw_dataset.take(1):
    example = tf.train.Example()
    example.ParseFromString(raw_record.numpy())
    print(example.features.feature["ocean"])

feature_description = {
    "income": tf.io.FixedLenFeature([1], tf.float32),
    "rooms": tf.io.FixedLenFeature([1], tf.int64, default_value=0),
    "ocean": tf.io.FixedLenFeature([1], tf.string),
    "past": tf.io.VarLenFeature(tf.float32),
    "value": tf.io.FixedLenFeature([], tf.string),
}
parsed = tf.io.parse_example(next(iter(raw_dataset.batch(6))), feature_description)
print(tf.sparse.to_dense(parsed["past"], default_value=-1).numpy())


def parse(serialized):
    features = tf.io.parse_single_example(serialized, feature_description)
    del features["past"]
    value = tf.io.parse_tensor(features.pop("value"), out_type=tf.float32)
    return features, tf.reshape(value, [1])


train_set = raw_dataset.map(parse, num_parallel_calls=tf.data.AUTOTUNE).batch(16).cache()

inputs, encoded = {}, []
for name, dtype, layer in [
    ("income", "float32", tf.keras.layers.Normalization()),
    ("rooms", "int64", tf.keras.layers.IntegerLookup(output_mode="multi_hot")),
    ("ocean", "string", tf.keras.layers.StringLookup(output_mode="one_hot")),
]:
    layer.adapt(train_set.map(lambda x, y: x[name]))
    inputs[name] = tf.keras.Input(shape=(1,), name=name, dtype=dtype)
    encoded.append(layer(inputs[name]))
print(", ".join(layer.get_vocabulary()))

all_features = tf.keras.layers.concatenate(encoded)
model = tf.keras.Model(inputs, tf.keras.layers.Dense(1, kernel_initializer="zeros")(all_features))
model.compile(loss="mse", optimizer=tf.keras.optimizers.SGD(0.1), metrics=["RootMeanSquaredError"])
model.fit(train_set, epochs=20, verbose=0)

csv_ds = tf.data.experimental.make_csv_dataset(
    "housing_*.csv", batch_size=16, label_name="value", num_epochs=1, shuffle=False
)
for batch, _ in csv_ds.take(1):
    for key, value in batch.items():
        print(f"{key:10s}: {value[:3]}")
loss, rmse = model.evaluate(csv_ds, verbose=0)
print("RMSE:", rmse)
assert rmse < 0.25  # Guessing the mean gives more than 1.

sample = {"income": 4.0, "rooms": 2, "ocean": "ISLAND"}
input_dict = {name: tf.convert_to_tensor([value]) for name, value in sample.items()}
print("Predicted: %.3f" % model.predict(input_dict, verbose=0)[0][0])
