# For a small model: the four tools that most work needs, and a short prompt. The standard set takes 40% of an 8K window.
- id: prompt
  config:
    text: |
      You are dsh, a coding agent. Do the user's task with your tools, and then say briefly what you did.
      Read a file before you change it. If a change is refused with an FS_ code, someone else changed the file: keep their work, and try again.
- {id: tool-bash, config: {maxJobs: 0}}
- {id: tool-editor, disabled: true}
- {id: tool-search, disabled: true}
- {id: tool-todo, disabled: true}
- {id: tool-ask, disabled: true}
- {id: plan, disabled: true}
- {id: tool-goal, disabled: true}
- {id: skills, disabled: true}
- {id: tool-web, disabled: true}
- {id: subagents, disabled: true}
- {id: tool-workflow, disabled: true}
- {id: tool-ralph, disabled: true}
