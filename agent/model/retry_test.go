package model

import (
	"testing"
	"time"

	"github.com/dshfs/dshfs/sessionlog"
)

var policy = RetryPolicy{MaxRetries: 5, InitialDelayMs: 1000, MaxDelayMs: 10_000, MaxRetryAfterMs: 60_000}

func TestWhichFailuresAreRetried(t *testing.T) {
	for failure, want := range map[sessionlog.Failure]int{
		{Code: Server}:                          5,
		{Code: RateLimit, RetryAfterMs: 60_000}: 5,
		{Code: RateLimit, RetryAfterMs: 60_001}: 0,
		{Code: Unreachable}:                     2,
		{Code: Auth}:                            0,
	} {
		if got := policy.Limit(&failure); got != want {
			t.Errorf("%+v is retried %d times, want %d", failure, got, want)
		}
	}
}

func TestDelayDoublesUpToItsLimitUnlessTheServerNamesOne(t *testing.T) {
	for retry, want := range map[int]time.Duration{1: time.Second, 3: 4 * time.Second, 5: 10 * time.Second, 100: 10 * time.Second} {
		if got := policy.Delay(&sessionlog.Failure{}, retry); (got - want).Abs() > want/10 {
			t.Errorf("retry %d waits %s, want about %s", retry, got, want)
		}
	}
	if got := policy.Delay(&sessionlog.Failure{RetryAfterMs: 30_000}, 1); got != 30*time.Second {
		t.Errorf("Retry-After gave %s", got)
	}
}
