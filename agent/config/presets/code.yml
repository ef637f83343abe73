# Every tool, behind run_code.
- id: code
  config: {mode: code}
