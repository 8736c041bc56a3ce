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

# At the start of your turn, when that pays, put a one-line stub in place of each old tool result. The model can
# retrieve it, and earlier reasoning goes with it. The lossless profile never folds.
folds: true

# How long the provider's cache lasts, for APIs where Headroom does not know that, such as Gemini or a server of
# your own. With 0, conversations there are not folded.
cache_minutes: 0

# Keep Anthropic's five-minute cache warm for this long after a request, by paid requests that only read it.
# Only with an API key, never under a login. 0 turns it off.
keep_warm_minutes: 15

# Gateways at which to keep the cache warm too, besides api.anthropic.com.
keep_warm_hosts: []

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

# Accept the other users of this machine, who can then send anything through your proxy and your company's.
# With mitmproxy's proxyauth option, its logins decide instead.
allow_other_users: false

# A redis://, rediss:// or unix:// URL of a Valkey or Redis server that several instances share.
# Empty keeps everything in Headroom's home folder.
store: ""

# The most disk space for originals, in megabytes. The least recently used go first.
store_size_mb: 1024
