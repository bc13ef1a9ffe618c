"""Trains the toy model with GRPO's advantages, on the prompts that a curriculum draws from the build in run/."""

import numpy as np
from toy import Model, reply

import passband
from passband.curriculum import Feed

STEPS, BATCH_SIZE, GROUP_SIZE, LEARNING_RATE = 100, 32, 8, 0.15

model, build = Model.load("base"), passband.Folder("run")
rows = {
    row["id"]: row
    for bucket in ("prompts", "reserve", "never_solved", "always_solved")
    for row in build.rows(bucket)
}
rngs = {id: np.random.default_rng(seed) for seed, id in enumerate(sorted(rows))}
feed = Feed(passband.Curriculum.load("run", group_size=GROUP_SIZE))
feed.begin("training")
for step in range(1, STEPS + 1):
    groups = []
    for count in feed.rounds(step, BATCH_SIZE):
        for id in feed.draw(count):
            question, gold = rows[id]["prompt"], rows[id]["gold"]
            answers = model.sample(question, GROUP_SIZE, rngs[id])
            rewards = np.array([passband.verify(reply(answer), gold).reward for answer in answers])
            feed.observe(id, rewards.tolist())
            advantages = (rewards - rewards.mean()) / (rewards.std() + 1e-6)
            groups.append(zip([question] * GROUP_SIZE, answers, advantages, strict=True))
    used, _ = feed.end_step()
    if rollouts := [rollout for place in sorted(used) for rollout in groups[place]]:
        model.update(*map(list, zip(*rollouts, strict=True)), LEARNING_RATE)
    if step % 50 == 0:
        print(
            f"Step {step}: {feed.curriculum.metrics()['silent_so_far']:.0%} of the groups so far were silent."
        )
model.save("trained")
