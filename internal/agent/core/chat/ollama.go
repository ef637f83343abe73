package chat

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/sessionlog"
)

// usableWindow is the smallest window, in tokens, in which an agent can work for long.
const usableWindow = 32_000

// checkOllama adopts the window that Ollama has given the model, which is often 4,096 tokens. Ollama drops old
// messages to fit and does not say so, so a reply to a request that did not fit is refused here.
// It comes after the reply because the window is known only once the model is loaded.
func (c *Client) checkOllama(ctx context.Context, body model.Body, usage *sessionlog.Usage) error {
	window := c.ollamaWindow(ctx)
	if window == 0 {
		return nil
	}
	advice := fmt.Sprintf("Ollama runs %s with a window of %d tokens; start it with OLLAMA_CONTEXT_LENGTH=%d or more",
		c.options.Config.Model, window, max(2*window, usableWindow))
	adopted := int64(min(window, c.options.ContextWindow))
	previous := c.window.Swap(adopted)
	if previous != adopted && window < usableWindow && c.options.Warn != nil {
		c.options.Warn(advice)
	}
	// Ollama counts what it kept. The estimate is of all that was sent, and may be a little high or low.
	fits := body.Tokens <= window
	if usage != nil && usage.Sent() < window && usage.Sent() >= body.Tokens*9/10 {
		fits = true
	}
	if !fits {
		return sessionlog.Fail(model.ContextFull, "a part of the conversation was dropped: %s", advice)
	}
	return nil
}

// ollamaWindow returns 0 if the server does not say.
func (c *Client) ollamaWindow(ctx context.Context) int {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	address := c.endpoint.JoinPath("../../../api/ps") // from /v1/chat/completions
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return 0
	}
	response, err := config.HTTPClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	var loaded struct {
		Models []struct {
			Name   string
			Window int `json:"context_length"`
		}
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&loaded) // after an error no model is listed
	name := c.options.Config.Model
	for _, m := range loaded.Models {
		if strings.EqualFold(m.Name, name) || strings.EqualFold(m.Name, name+":latest") {
			return m.Window
		}
	}
	return 0
}
