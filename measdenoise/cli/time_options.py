"""The options with which `info` and `run` override what a file says about time."""

import argparse


def add_time_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("time base")
    group.add_argument("--rate", type=float, metavar="HZ", help="use this sample rate in place of the file's time base")
    group.add_argument("--axis", type=int, metavar="N", help="the axis along which time runs in multi-channel datasets")
    group.add_argument("--time", metavar="NAME", help="use this dataset, field or column as the timestamps")
    group.add_argument("--time-units", metavar="UNIT", help="the unit of the timestamps, such as s or ms")
