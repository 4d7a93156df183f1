"""stable-baselines3's PPO on CartPole, whose simulator calls NumPy's sine and cosine. The script sets no seed."""

import numpy as np
from reporting import print_digest
from stable_baselines3 import PPO

agent = PPO("MlpPolicy", "CartPole-v1", device="cpu").learn(20_000)
reward = float(np.mean([episode["r"] for episode in agent.ep_info_buffer]))
print_digest(agent.policy, steps=agent.num_timesteps, reward=reward)
