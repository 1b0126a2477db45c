"""Deciding what a run denoises and how, before any result is written."""
