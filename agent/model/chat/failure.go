package chat

import (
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
	failure := sessionlog.Fail(classify(status, string(body)), "HTTP %d: %s", status, cmp.Or(errorMessage(body), http.StatusText(status)))
	failure.Status = status
	if status == http.StatusOK {
		failure.Message = "expected an event stream (is the base URL right?), got " + failure.Message
	}
	if failure.RetryAfterMs = retryAfter(response.Header.Get("Retry-After")).Milliseconds(); failure.RetryAfterMs > 0 {
		failure.Message += fmt.Sprintf(" (retry after %g s)", float64(failure.RetryAfterMs)/1000)
	}
	return failure
}

func errorMessage(body []byte) string {
	var parsed struct{ Error struct{ Message string } }
	_ = json.Unmarshal(body, &parsed) // anything else is quoted as it is
	return fmt.Sprintf("%.500s", cmp.Or(parsed.Error.Message, strings.Join(strings.Fields(string(body)), " ")))
}

// classify goes by wording where providers share no status or code.
func classify(status int, body string) string {
	body = strings.ToLower(body)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(body, phrase) })
	}
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return model.Auth
	case status == http.StatusPaymentRequired || says("insufficient_quota", "insufficient balance", "current quota"):
		return model.Quota
	case status == http.StatusTooManyRequests:
		return model.RateLimit
	case status < 500 && says("context length", "context_length", "context window", "context size", "prompt is too long"):
		return model.ContextFull
	case status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity:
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

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, 1e9) * float64(time.Second))
	}
	if when, err := http.ParseTime(header); err == nil {
		return max(0, time.Until(when))
	}
	return 0
}
