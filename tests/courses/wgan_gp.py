"""A Wasserstein GAN with a gradient penalty, by overriding `train_step`."""

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

BATCH_SIZE, NOISE_DIM = 16, 4
keras.utils.set_random_seed(1)
rng = np.random.default_rng(0)
train_images = rng.normal(0.6, 0.05, (64, 4, 4, 1)).astype("float32")

critic = keras.Sequential(
    [
        keras.Input((4, 4, 1)),
        layers.Conv2D(4, 3, strides=2, padding="same"),
        layers.LeakyReLU(0.2),
        layers.Dropout(0.1),
        layers.Flatten(),
        layers.Dense(1),
    ]
)
generator = keras.Sequential(
    [
        keras.Input((NOISE_DIM,)),
        layers.Dense(2 * 2 * 4, use_bias=False),
        layers.BatchNormalization(),
        layers.Reshape((2, 2, 4)),
        layers.Conv2DTranspose(1, 3, strides=2, padding="same", activation="tanh"),
    ]
)
critic.set_weights([rng.normal(0, 0.3, w.shape) for w in critic.get_weights()])


def penalty_at(images, training):
    with tf.GradientTape() as gp_tape:
        gp_tape.watch(images)
        pred = critic(images, training=training)
    grads = gp_tape.gradient(pred, [images])[0]
    norm = tf.sqrt(tf.reduce_sum(tf.square(grads), axis=[1, 2, 3]))
    return tf.reduce_mean((norm - 1.0) ** 2)


with tf.GradientTape() as tape:
    penalty = penalty_at(tf.constant(train_images[:8]), training=False)
kernel_gradient = tape.gradient(penalty, critic.layers[0].kernel)
print(f"Penalty: {penalty:.5f}, the norm of its gradient: {tf.norm(kernel_gradient):.5f}")


class WGAN(keras.Model):
    def __init__(self, critic, generator, critic_steps=2, gp_weight=10.0):
        super().__init__()
        self.critic, self.generator = critic, generator
        self.critic_steps, self.gp_weight = critic_steps, gp_weight

    def compile(self, d_optimizer, g_optimizer):
        super().compile()
        self.d_optimizer, self.g_optimizer = d_optimizer, g_optimizer

    def train_step(self, real_images):
        if isinstance(real_images, tuple):
            real_images = real_images[0]
        batch_size = tf.shape(real_images)[0]
        for _ in range(self.critic_steps):
            noise = tf.random.normal(shape=(batch_size, NOISE_DIM))
            with tf.GradientTape() as tape:
                fake_images = self.generator(noise, training=True)
                fake_logits = self.critic(fake_images, training=True)
                real_logits = self.critic(real_images, training=True)
                alpha = tf.random.uniform([batch_size, 1, 1, 1], 0.0, 1.0)
                gp = penalty_at(real_images + alpha * (fake_images - real_images), training=True)
                d_loss = tf.reduce_mean(fake_logits) - tf.reduce_mean(real_logits)
                d_loss += gp * self.gp_weight
            d_gradient = tape.gradient(d_loss, self.critic.trainable_variables)
            self.d_optimizer.apply_gradients(zip(d_gradient, self.critic.trainable_variables))
        noise = tf.random.normal(shape=(batch_size, NOISE_DIM))
        with tf.GradientTape() as tape:
            g_loss = -tf.reduce_mean(self.critic(self.generator(noise, training=True)))
        g_gradient = tape.gradient(g_loss, self.generator.trainable_variables)
        self.g_optimizer.apply_gradients(zip(g_gradient, self.generator.trainable_variables))
        return {"d_loss": d_loss, "g_loss": g_loss, "gp": gp}


class Monitor(keras.callbacks.Callback):
    def on_train_end(self, logs=None):
        generated = self.model.generator(tf.random.normal(shape=(2, NOISE_DIM)))
        generated = (generated * 127.5) + 127.5
        keras.utils.array_to_img(generated[0].numpy()).save("generated.png")


wgan = WGAN(critic, generator)
wgan.compile(keras.optimizers.Adam(0.005, beta_1=0.5), keras.optimizers.Adam(0.02, beta_1=0.5))
history = wgan.fit(train_images, batch_size=BATCH_SIZE, epochs=15, callbacks=[Monitor()], verbose=0)
print(sorted(history.history), int(wgan.d_optimizer.iterations), int(wgan.g_optimizer.iterations))

samples = generator(tf.random.normal([256, NOISE_DIM]), training=True)
assert tf.reduce_mean(samples) > 0.2, "The generator has moved towards the data."
assert history.history["gp"][-1] < 0.2
assert keras.utils.load_img("generated.png").size == (4, 4)
