package chat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/sessionlog"
)

// responseFailure explains a response that is not an event stream.
func responseFailure(response *http.Response) *sessionlog.Failure {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status alone will do
	status := response.StatusCode
	problem := parseError(body)
	reason := cmp.Or(problem.explain(), http.StatusText(status))
	failure := sessionlog.Fail(classify(status, string(body)), "HTTP %d: %s", status, reason)
	failure.Status = status
	if status == http.StatusOK {
		failure.Message = "expected an event stream (is the base URL right?), got " + failure.Message
	}
	failure.RetryAfterMs = cmp.Or(retryAfter(response.Header.Get("Retry-After")), problem.retryDelay()).Milliseconds()
	if failure.RetryAfterMs > 0 {
		failure.Message += fmt.Sprintf(" (retry after %g s)", float64(failure.RetryAfterMs)/1000)
	}
	return failure
}

// streamFailure explains an error that comes after the status 200. Some carry the status that they would have had.
func streamFailure(data []byte) *sessionlog.Failure {
	problem := parseError(data)
	status := http.StatusOK
	if code, _ := problem.Code.(float64); code >= 400 && code < 600 {
		status = int(code)
	}
	code := classify(status, string(data))
	if code == model.Malformed {
		code = model.Server
	}
	return sessionlog.Fail(code, "%s", cmp.Or(problem.explain(), "the server broke off the reply"))
}

// apiError has the fields that we use of all providers' error objects.
type apiError struct {
	Message  string
	Code     any
	Metadata struct{ Raw json.RawMessage } // OpenRouter's copy of the error that it got itself
	Details  []struct{ RetryDelay string } // Google's Retry-After
}

// parseError finds the error under "error", at the top, or in a list of one. Anything else is quoted as it is.
func parseError(body []byte) apiError {
	var parsed struct {
		apiError
		Error apiError
	}
	_ = json.Unmarshal(bytes.Trim(body, "[] \r\n"), &parsed) // a field of another type spoils only itself
	if parsed.Error.Message != "" {
		return parsed.Error
	}
	parsed.Message = cmp.Or(parsed.Message, strings.Join(strings.Fields(string(body)), " "))
	return parsed.apiError
}

func (e apiError) explain() string {
	message := fmt.Sprintf("%.500s", e.Message)
	if !present(e.Metadata.Raw) {
		return message
	}
	raw := string(e.Metadata.Raw)
	_ = json.Unmarshal(e.Metadata.Raw, &raw) // it is the other error's text, or that error itself
	return fmt.Sprintf("%s: %.500s", message, parseError([]byte(raw)).Message)
}

func (e apiError) retryDelay() (delay time.Duration) {
	for _, detail := range e.Details {
		asked, _ := time.ParseDuration(detail.RetryDelay)
		delay = max(delay, asked)
	}
	return delay
}

// overflowPhrases are how providers say that a request is too long for the model.
var overflowPhrases = []string{
	"context length", "context_length", "context window", "context_window", "context size",
	"prompt is too long", "request_too_large", // Anthropic
	"input token count",                            // Gemini
	"maximum prompt length",                        // xAI
	"range of input length",                        // DashScope
	"model token limit",                            // Kimi
	"prompt too long", "prompt exceeds max length", // z.ai
	"reduce the length of the messages", // Groq
	"maximum allowed input length",      // OpenRouter
}

// classify returns a failure's code. It goes by the wording where providers share no status or code.
func classify(status int, body string) string {
	body = strings.ToLower(body)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(body, phrase) })
	}
	switch {
	// Google and xAI answer a wrong key with 400.
	case status == http.StatusUnauthorized, status == http.StatusForbidden,
		says("api_key_invalid", "incorrect api key"):
		return model.Auth
	// Google speaks of the "current quota" also when a minute's wait will do.
	case status == http.StatusPaymentRequired, says("insufficient_quota", "insufficient balance", "credit balance"),
		says("current quota") && !says("retrydelay"):
		return model.Quota
	case status == http.StatusTooManyRequests:
		return model.RateLimit
	case status < 500 && says(overflowPhrases...):
		return model.ContextFull
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge,
		status == http.StatusUnprocessableEntity:
		return model.InvalidRequest
	case status == http.StatusRequestTimeout:
		return model.Timeout
	case status >= 500:
		return model.Server
	case status == http.StatusOK:
		return model.Malformed
	}
	return "HTTP_" + strconv.Itoa(status)
}

// refusesReplay reports whether a failure is about signed or encrypted reasoning, as after a change of account.
func refusesReplay(f *sessionlog.Failure) bool {
	message := strings.ToLower(f.Message)
	return f.Code == model.InvalidRequest && slices.ContainsFunc(
		[]string{"signature", "encrypted content", "encrypted_content", "redacted_thinking", "type 'reasoning'"},
		func(phrase string) bool { return strings.Contains(message, phrase) })
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, 1e9) * float64(time.Second))
	}
	if when, err := http.ParseTime(header); err == nil {
		return max(0, time.Until(when))
	}
	return 0
}
