# Headroom's default settings. To change one, put it in config.yaml in Headroom's home folder,
# set HEADROOM_<NAME>, or pass --set headroom_<name>=VALUE to mitmproxy. The later source wins.
# A changed setting affects new tool results only: what a provider has seen is never rewritten.

# lossless: only rewrites that hide nothing.
# balanced: also leaves repetitive parts out of logs and data.
# aggressive: also outlines source code and shortens long prose.
profile: balanced

# Rewrite requests made under a Claude, ChatGPT, Google or Copilot subscription login.
# Off, because the vendor's terms may forbid a proxy that changes them.
subscriptions: false

# Outline whole-file reads of source code. The aggressive profile always does.
intercept_tool_results: false

# Reads up to this many characters are never outlined.
intercept_read_min_chars: 500

# Tools whose results always go whole, by name. * matches any text.
excluded_tools: []

# Interceptors to switch off, by name.
disabled_interceptors: []

# Your own interceptors: module names or paths of .py files.
interceptors: []

# A Hugging Face token-classification model that ranks sentences in place of BM25. Needs the ml extra.
prose_model: ""

# More LLM hosts to intercept, such as llm.example.com or *.example.com.
hosts: []

# Where `headroom proxy` sends the requests that use it as their base URL.
anthropic_url: https://api.anthropic.com
openai_url: https://api.openai.com
gemini_url: https://generativelanguage.googleapis.com

# Accept clients from other machines. Needs mitmproxy's proxyauth option.
allow_remote_clients: false

# A redis://, rediss:// or unix:// URL of a Valkey or Redis server that several instances share.
# Empty keeps everything in Headroom's home folder.
store: ""

# The most disk space for originals, in megabytes. The least recently used go first.
store_size_mb: 1024
