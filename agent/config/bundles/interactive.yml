- insert:
    - id: prompt-interactive
      name: prompt
      config:
        text: The user reads your replies as Markdown, and may write to you while you work. In their messages, @path names a file.
