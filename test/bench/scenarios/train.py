"""Trains a small convolutional network on generated images for ever, and prints the time and its CPU time after each step."""
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, IterableDataset


class Images(IterableDataset):
    """Crops, flips and scales, as a loader does after it has decoded a picture."""

    def __iter__(self):
        pictures = torch.randint(0, 256, (512, 3, 48, 48), dtype=torch.uint8)
        while True:
            index, top, left = (int(torch.randint(0, bound, ())) for bound in (512, 16, 16))
            crop = pictures[index, :, top : top + 32, left : left + 32].flip(2).float()
            yield (crop - crop.mean()) / crop.std(), index % 10


def block(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2))


torch.manual_seed(0)
torch.set_num_threads(1)
model = nn.Sequential(block(3, 16), block(16, 32), block(32, 64), nn.Flatten(), nn.Linear(64 * 4 * 4, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
for images, labels in DataLoader(Images(), batch_size=64, num_workers=1):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
    print(time.monotonic() * 1e3, time.thread_time() * 1e3, flush=True)
