- insert:
    - id: prompt-headless
      name: prompt
      config:
        text: Nobody is there to answer questions. Where the task is unclear, choose the likeliest meaning and say so at the end.
        unattended: true
