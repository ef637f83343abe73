// Command realmodel gives small checked tasks to dsh, to a team of two and to pi, on one real model, and prints how
// each did. .ci/real-model fetches what it needs, and runs it in a network namespace that has only loopback.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Every agent has the same limits.
const (
	window      = 8192
	replyTokens = 96
	maxSteps    = 3
	taskTimeout = 15 * time.Minute
	serverURL   = "http://127.0.0.1:8080"
)

//go:embed smollm2.jinja
var chatTemplate string

var (
	modelFile = flag.String("model", "", "the model's GGUF `file`")
	outDir    = flag.String("out", "", "the `folder` for the transcripts and the server's log")
	agentList = flag.String("agents", "dsh,dsh-lean,team,pi", "which of dsh, dsh-lean, team and pi to run")
	only      = flag.String("run", "", "run only the tasks whose names match this `pattern`")
	threads   = flag.Int("threads", -1, "the server's threads; by default one for each core")
	ggml      = flag.String("ggml", "",
		"a `folder` with ggml 0.12.0 built for this processor; conda-forge's uses only SSE3")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	chosen, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	if err := serveModel(ctx); err != nil {
		return err
	}
	summary := "\n| Agent | Passed | Steps | Tokens sent | Of them cached | Tokens received |\n" +
		"|---|---|---|---|---|---|\n"
	for name := range strings.SplitSeq(*agentList, ",") {
		a, known := agents[name]
		if !known {
			return fmt.Errorf("there is no agent %q", name)
		}
		var total outcome
		for _, group := range a.tasks() {
			if !chosen.MatchString(group[0].name) {
				continue
			}
			o, err := a.try(ctx, group, filepath.Join(*outDir, name+"-"+group[0].name+".txt"))
			if err != nil {
				return err
			}
			fmt.Println(o.row(name + ": " + group[0].name))
			total.add(o)
		}
		summary += total.row(name) + "\n"
	}
	fmt.Print(summary)
	return nil
}

// serveModel returns once llama.cpp answers. It samples greedily, so that a run can be repeated.
func serveModel(ctx context.Context) error {
	if err := os.MkdirAll(*outDir, 0o755); err != nil {
		return err
	}
	serverLog, err := os.Create(filepath.Join(*outDir, "server.log"))
	if err != nil {
		return err
	}
	defer serverLog.Close()
	server := exec.CommandContext(ctx, "nice", "-n", "19",
		"llama-server", "--model", *modelFile, "--offline", "--port", "8080",
		"--jinja", "--chat-template", chatTemplate, "--temp", "0", "--parallel", "1", "--cache-ram", "0",
		"--ctx-size", strconv.Itoa(window), "--predict", strconv.Itoa(replyTokens), "--threads", strconv.Itoa(*threads))
	server.Stdout, server.Stderr = serverLog, serverLog
	if *ggml != "" {
		preload := fmt.Sprintf("LD_PRELOAD=%[1]s/libggml-base.so:%[1]s/libggml-cpu.so:%[1]s/libggml.so", *ggml)
		server.Env = append(os.Environ(), preload)
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Run() }()
	for !healthy() {
		select {
		case err := <-ended:
			return errors.Join(fmt.Errorf("llama-server ended: see %s", serverLog.Name()), err)
		case <-time.After(200 * time.Millisecond):
		}
	}
	return nil
}

func healthy() bool {
	response, err := http.Get(serverURL + "/health")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
