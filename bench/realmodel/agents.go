package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// agent is a program that takes its prompts as its last arguments.
type agent struct {
	command []string
	team    bool
}

var agents = map[string]agent{
	"dsh":      {command: []string{"dsh", "--model", "llama.cpp/model"}},
	"dsh-lean": {command: []string{"dsh", "--model", "llama.cpp/model", "--preset", "lean"}},
	"team":     {command: []string{"dsh", "team", "--model", "llama.cpp/model", "--preset", "lean"}, team: true},
	"pi":       {command: []string{"pi", "--model", "local/model", "--print"}},
}

// tasks returns groups, each of which is given in one run.
func (a agent) tasks() (groups [][]task) {
	if a.team {
		for _, pair := range pairs {
			groups = append(groups, pair[:])
		}
		return groups
	}
	for _, t := range tasks {
		groups = append(groups, []task{t})
	}
	return groups
}

// settings tell each agent of the model's limits and address, and are otherwise its defaults.
func settings(baseURL string) map[string]string {
	return map[string]string{
		".dsh/cordis.patch.yml": fmt.Sprintf(
			"- {id: model, config: {contextWindow: %d, maxTokens: %d}}\n", window, replyTokens),
		".pi/agent/models.json": fmt.Sprintf(`{"providers": {"local": {
			"baseUrl": %q, "api": "openai-completions", "apiKey": "dummy",
			"models": [{"id": "model", "contextWindow": %d, "maxTokens": %d}]}}}`, baseURL, window, replyTokens),
		// pi's own figures for compaction are larger than this whole window.
		".pi/agent/settings.json": `{"compaction": {"reserveTokens": 1600, "keepRecentTokens": 1300}}`,
	}
}

// try runs a group in a fresh project and home. Their paths are always the same, so that the server can cache a prompt
// that names them.
func (a agent) try(ctx context.Context, group []task, transcript string) (outcome, error) {
	root := filepath.Join(os.TempDir(), "realmodel")
	dir, home := filepath.Join(root, "shop"), filepath.Join(root, "home")
	meter := &meter{limit: maxSteps * len(group)}
	proxy := httptest.NewServer(meter)
	defer proxy.Close()
	if err := os.RemoveAll(root); err != nil {
		return outcome{}, err
	}
	if err := errors.Join(writeFiles(dir, project), writeFiles(home, settings(proxy.URL+"/v1"))); err != nil {
		return outcome{}, err
	}

	ctx, cancel := context.WithTimeout(ctx, taskTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, a.command[0], a.command[1:]...)
	for _, t := range group {
		cmd.Args = append(cmd.Args, t.prompt)
	}
	var answer, progress strings.Builder
	cmd.Dir = dir
	cmd.Stdout, cmd.Stderr = &answer, &progress
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "LLAMA_CPP_BASE_URL=" + proxy.URL + "/v1",
		"PI_OFFLINE=1", "PI_TELEMETRY=0",
	}
	ending := cmd.Run()
	proxy.Close()
	if meter.steps == 0 {
		return outcome{}, fmt.Errorf("%s made no request (%w):\n%s", a.command[0], ending, &progress)
	}

	result := meter.outcome
	for _, t := range group {
		check := exec.Command("bash", "-c", t.check)
		check.Dir = dir
		check.Env = append(cmd.Env, "ANSWER="+answer.String())
		result.tasks++
		if err := check.Run(); err == nil {
			result.passed++
		}
	}
	text := fmt.Sprintf("exit: %v\n\nstdout:\n%s\nstderr:\n%s\nlast request:\n%s\n",
		ending, &answer, &progress, meter.lastRequest)
	return result, os.WriteFile(transcript, []byte(text), 0o644)
}

func writeFiles(dir string, files map[string]string) (err error) {
	for name, content := range files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	}
	return err
}
