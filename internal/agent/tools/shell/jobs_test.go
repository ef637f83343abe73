//go:build unix

package shell

import "testing"

func TestJobsOutputIsGivenOnce(t *testing.T) {
	tools := newTools(t)
	expect(t, run(t.Context(), tools, "job_list", struct{}{}), "No jobs.")
	expect(t, runBash(t.Context(), tools, bashArgs{Command: "echo one; exit 2", Description: "try", Background: true}), "Started job bash-1.")
	wait := outputArgs{JobID: "bash-1", Wait: true}
	expect(t, run(t.Context(), tools, "job_output", wait), `one\n\[bash-1 failed: try\]\n\[exit code: 2\]`)
	expect(t, run(t.Context(), tools, "job_output", wait), `\[bash-1 failed: try\]\n\[exit code: 2\]`)
	expect(t, tools.Jobs()[0].Tail, "one\n")
	if told := tools.Notices(); told != nil {
		t.Errorf("the model knows of the end, and is told %v", told)
	}
	expect(t, run(t.Context(), tools, "job_output", outputArgs{JobID: "bash-2"}), "Error: JOB_NOT_FOUND.*")
}

func TestJobsEndIsNoticedOnce(t *testing.T) {
	tools := newTools(t)
	changes := make(chan struct{}, 2)
	tools.JobWatchers.Add(func() { changes <- struct{}{} })
	runBash(t.Context(), tools, bashArgs{Command: "true", Background: true})
	<-changes
	<-changes
	told := tools.Notices()
	if len(told) != 1 {
		t.Fatal(told)
	}
	expect(t, told[0].Text, "Job bash-1 completed: true.*")
	if again := tools.Notices(); again != nil {
		t.Errorf("told again: %v", again)
	}
}

func TestRunningJobsAreLimitedAndCanBeKilled(t *testing.T) {
	tools := newTools(t)
	sleeper := bashArgs{Command: "exec sleep 60", Description: "wait", Background: true}
	runBash(t.Context(), tools, sleeper)
	runBash(t.Context(), tools, sleeper)
	expect(t, runBash(t.Context(), tools, sleeper), "Error: TOO_MANY_JOBS.*")
	expect(t, run(t.Context(), tools, "job_output", outputArgs{JobID: "bash-1", Wait: true, TimeoutMs: 1}), `\[bash-1 running: wait\]`)
	expect(t, run(t.Context(), tools, "job_kill", killArgs{JobID: "bash-1"}), `\[bash-1 killed: wait\].*`)
	expect(t, runBash(t.Context(), tools, sleeper), "Started job bash-3.")
	expect(t, run(t.Context(), tools, "job_list", struct{}{}), "bash-1 killed: wait\nbash-2 running: wait\nbash-3 running: wait")
	tools.Close()
	for _, j := range tools.Jobs() {
		if j.Status == Running {
			t.Errorf("%s runs after Close", j.ID)
		}
	}
}
