# Every built-in row, with its defaults. docs/dsh-config.md explains each setting.
- insert:
    - id: session
      name: session
      config:
        compression: zstd
    - id: model
      name: model
      config:
        api: deepseek
        idleTimeoutMs: 300000
    - id: files
      name: files
      config:
        merge: false
    - id: observer
      name: observer
    - id: secrets
      name: secrets
    - id: sandbox
      name: sandbox
      config:
        backends: [landlock, bwrap, seatbelt]
    - id: permissions
      name: permissions
      config:
        mode: workspace-write
        writable: [/tmp]
        hidden: [
          ~/.ssh, ~/.gnupg, ~/.netrc, ~/.git-credentials, ~/.config/git/credentials, ~/.config/gh, ~/.pypirc,
          ~/.aws, ~/.azure, ~/.config/gcloud, ~/.kube, ~/.docker/config.json,
          ~/.claude/.credentials.json, ~/.claude.json, ~/.codex/auth.json, ~/.gemini/oauth_creds.json,
          ~/.config/github-copilot, ~/.local/share/opencode/auth.json, ~/.cache/dshfs]
        sockets: []
        rules: []
    - id: shell
      name: shell
      config:
        keepEnv: []
    - id: prompt
      name: prompt
      config:
        text: |
          You are dsh, a coding agent at work in the user's repository. Do the task with your tools, check the result, and end with a short, honest account of what you did and what is left.

          Read a file before you change it, and prefer small edits to rewriting it. Calls that do not depend on each other can go in one reply.

          People and other agents may be changing the same files. If a change of yours is refused with an FS_ code, the result shows what they did: keep their work, and make your change again on top of it. Never force it through another way.

          In a checkout that is mounted with dshfs: if their unfinished work may be what breaks a build or test, run it as `dshfs view -- COMMAND`, which sees HEAD plus your changes alone (`--head`: without yours; use it in place of git stash) and discards what it writes. When asked to commit there, use `dshfs commit --by me -m MESSAGE`, which takes only your lines.
    - id: instructions
      name: instructions
      config:
        names: [AGENTS.md, CLAUDE.md, AGENTS.local.md, CLAUDE.local.md]
        maxBytes: 65536
    - id: tool-fs
      name: tool-fs
    - id: tool-editor
      name: tool-editor
    - id: tool-search
      name: tool-search
    - id: tool-bash
      name: tool-bash
      config:
        timeoutMs: 60000
        maxTimeoutMs: 600000
        keepBytes: 64000
        maxJobs: 10
        persistent: false
    - id: tool-todo
      name: tool-todo
    - id: tool-ask
      name: tool-ask
    - id: plan
      name: plan
    - id: tool-goal
      name: tool-goal
    - id: skills
      name: skills
      config:
        folders: []
    - id: tool-image
      name: tool-image
    - id: tool-web
      name: tool-web
      config:
        apiKeyEnv: DEEPSEEK_API_KEY
        model: deepseek-flash
        timeoutMs: 60000
    - id: subagents
      name: subagents
      config:
        maxDepth: 3
        maxRunning: 32
    - id: tool-workflow
      name: tool-workflow
      config: {computeMs: 60000, wallMs: 0, memoryMiB: 256, outputBytes: 1048576, maxCalls: 1000}
    - id: tool-ralph
      name: tool-ralph
    - id: code
      name: code
      config: {mode: native, computeMs: 60000, wallMs: 600000, memoryMiB: 256, outputBytes: 1048576, maxCalls: 10000}
    - id: tool-cordis
      name: tool-cordis
      disabled: true
    - id: compaction
      name: compaction
      config:
        spillBytes: 50000
        pruneOver: 8192
        pruneHead: 4096
        pruneTail: 1024
        threshold: 0.8
        keepTail: 0.16
        summaryTokens: 8192
    - id: loop
      name: loop
      config:
        maxSteps: 1000
        maxTokens: 0
        maxParallel: 10
        maxRepeats: 8
        retry: {maxRetries: 5, initialDelayMs: 500, maxDelayMs: 10000, maxRetryAfterMs: 60000}
