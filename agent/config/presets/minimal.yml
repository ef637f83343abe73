# A shell that remembers, one editor tool, and a prompt of one line.
- id: prompt
  config:
    text: You are a coding agent. Do the user's task with your tools.
- id: tool-bash
  config: {persistent: true, timeoutMs: 300000, keepBytes: 16000, maxJobs: 0}
- {id: tool-fs, disabled: true}
- {id: tool-search, disabled: true}
- {id: tool-todo, disabled: true}
- {id: instructions, disabled: true}
- {id: compaction, disabled: true}
- {id: tool-ask, disabled: true}
- {id: plan, disabled: true}
- {id: subagents, disabled: true}
- {id: tool-workflow, disabled: true}
- {id: tool-ralph, disabled: true}
- {id: tool-goal, disabled: true}
- {id: skills, disabled: true}
- {id: tool-image, disabled: true}
- {id: tool-web, disabled: true}
