# The standard tools and run_code, and the model may define more.
- id: code
  config: {mode: both}
- {id: tool-cordis, disabled: false}
