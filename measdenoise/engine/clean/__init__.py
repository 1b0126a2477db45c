"""The first stage: from samples as users give them to even ones without holes, spikes or hum."""
