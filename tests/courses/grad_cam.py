"""What a convnet looks at: Grad-CAM, integrated gradients and filter visualization."""

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

rng = np.random.default_rng(0)
inputs = keras.Input(shape=(16, 16, 3))
x = layers.Rescaling(1.0 / 255)(inputs)
x = layers.Conv2D(4, 3, padding="same", activation="relu")(x)
x = layers.MaxPooling2D()(x)
x = layers.SeparableConv2D(6, 3, padding="same", activation="relu", name="last_conv")(x)
x = layers.GlobalAveragePooling2D()(x)
model = keras.Model(inputs, layers.Dense(3, activation="softmax")(x))
model.set_weights([rng.normal(0.1, 0.2, w.shape) * (w.ndim > 1) for w in model.get_weights()])
model.layers[-1].activation = None  # Remove the softmax.

picture = np.zeros((16, 16, 3), "uint8")
picture[2:6, 10:14] = rng.integers(150, 255, (4, 4, 3))
keras.utils.save_img("elephant.png", picture, scale=False)
img = keras.utils.load_img("elephant.png", target_size=(16, 16))
img_array = np.expand_dims(keras.utils.img_to_array(img), axis=0)


def make_gradcam_heatmap(img_array, model, last_conv_layer_name, pred_index=None):
    grad_model = keras.models.Model(
        model.input, [model.get_layer(last_conv_layer_name).output, model.output]
    )
    with tf.GradientTape() as tape:
        conv_output, preds = grad_model(img_array)
        if pred_index is None:
            pred_index = tf.argmax(preds[0])
        class_channel = preds[:, pred_index]
    grads = tape.gradient(class_channel, conv_output)
    pooled_grads = tf.reduce_mean(grads, axis=(0, 1, 2))
    heatmap = tf.squeeze(conv_output[0] @ pooled_grads[..., tf.newaxis])
    heatmap = tf.maximum(heatmap, 0) / tf.math.reduce_max(heatmap)
    return heatmap.numpy()


heatmap = make_gradcam_heatmap(img_array, model, "last_conv")
print(heatmap[:4, 4:])
big = tf.image.resize(heatmap[..., None], (16, 16))[..., 0]
row, column = np.unravel_index(np.argmax(big), big.shape)
assert picture[row, column].any(), "The hottest pixel is on the object."


@tf.function
def integrated_gradients(baseline, image, target, m_steps=8):
    alphas = tf.linspace(start=0.0, stop=1.0, num=m_steps + 1)[:, tf.newaxis, tf.newaxis, None]
    path = tf.expand_dims(baseline, axis=0) + alphas * (image - baseline)
    with tf.GradientTape() as tape:
        tape.watch(path)
        scores = model(path)[:, target]
    gradients = tape.gradient(scores, path)
    trapezoids = (gradients[:-1] + gradients[1:]) / tf.constant(2.0)
    return (image - baseline) * tf.math.reduce_mean(trapezoids, axis=0)


attributions = integrated_gradients(tf.zeros((16, 16, 3)), img_array[0], tf.constant(1))
total, score = tf.reduce_sum(attributions).numpy(), model.predict(img_array, verbose=0)[0, 1]
print("Attributions add up to", total, "and the score is", score)
assert abs(total - score) < 0.1 * abs(score)

extractor = keras.Model(inputs=model.input, outputs=model.get_layer(name="last_conv").output)


@tf.function(input_signature=[tf.TensorSpec([None, None, None, 3]), tf.TensorSpec([], tf.int32)])
def gradient_ascent_step(image, filter_index):
    with tf.GradientTape() as tape:
        tape.watch(image)
        loss = tf.reduce_mean(extractor(image)[:, 2:-2, 2:-2, filter_index])
    image += 100.0 * tf.math.l2_normalize(tape.gradient(loss, image))
    return loss, tf.clip_by_value(image, 0, 255)


image, losses = tf.constant(rng.uniform(100, 150, (1, 16, 16, 3)), dtype=tf.float32), []
for _ in tf.range(3):
    loss, image = gradient_ascent_step(image, 2)
    losses.append(float(loss))
print(losses)
assert losses == sorted(losses)
