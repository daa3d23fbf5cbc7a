"""The hosts whose traffic is decrypted by default, and whose prices apply there."""

import re

_PROVIDERS = {
    r"api\.anthropic\.com": "anthropic",
    r"aws-external-anthropic\.[a-z0-9-]+\.api\.aws": "anthropic",
    r"([a-z]+\.)?api\.openai\.com": "openai",
    r"chatgpt\.com": "openai",
    r"(generativelanguage|cloudcode-pa|claude|([a-z0-9-]+-)?aiplatform)\.googleapis\.com": "google",
    r"aiplatform\.[a-z0-9-]+\.rep\.googleapis\.com": "google",
    r"bedrock-runtime(-fips)?\.[a-z0-9-]+\.amazonaws\.com": "aws",
    r"bedrock-mantle\.[a-z0-9-]+\.api\.aws": "aws",
    r"[a-z0-9-]+\.(openai|services\.ai|cognitiveservices)\.azure\.com": "azure",
    r"openrouter\.ai": "openrouter",
    r"api\.deepseek\.com": "deepseek",
    r"api\.x\.ai": "x-ai",
    r"api\.mistral\.ai": "mistral",
    r"api\.groq\.com": "groq",
    r"api\.cerebras\.ai": "cerebras",
    r"api\.fireworks\.ai": "fireworks",
    r"api\.together\.(xyz|ai)": "together",
    r"api\.moonshot\.(ai|cn)": "moonshotai",
}

PROVIDER_HOSTS = tuple(_PROVIDERS)
"""Each must match a whole host name, without its port."""


def provider_of(host: str) -> str:
    """The genai-prices id of the provider at this host, or "" for a gateway or a local server."""
    name = host.lower().rstrip(".")
    return next((provider for pattern, provider in _PROVIDERS.items() if re.fullmatch(pattern, name)), "")
