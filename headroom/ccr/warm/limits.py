"""The bounds on what keeping warm may spend, and how the user is told of them. It is quick to import."""

from headroom.config import HeadroomConfig

LIFETIME_S = 300
INTERVAL_S = 290  # the rest of the lifetime is for connecting and uploading
DAILY_LOSS = 1.0  # dollars


def notice(config: HeadroomConfig) -> str:
    """Empty if no refresh can be sent."""
    most = 60 * config.keep_warm_minutes // INTERVAL_S
    if not most:
        return ""
    return (
        f"With an Anthropic API key, Headroom sends paid requests that keep the cache warm: up to {most} in a pause,\n"
        "each one read of the prompt (2 cents for 100,000 tokens on Opus 5.6). They stop for the day once they\n"
        f"have lost ${DAILY_LOSS:.0f} net. HEADROOM_KEEP_WARM_MINUTES=0 turns them off."
    )
