"""Whatever answers a conversation: hosted models, local weights, and users' own applications.

base.py says what a client is, and registry.py picks one for a model entry. Importing this package
switches off the dependencies' telemetry and downloads.
"""

import os

# Each library reads these as it is imported, so they are set ahead of every stage and flow.
OFFLINE = {
    "ANTHROPIC_OPEN_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "true",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "USE_HUB_KERNELS": "0",  # transformers would fetch code from the hub, and run it
}

for _name, _value in OFFLINE.items():
    os.environ.setdefault(_name, _value)
