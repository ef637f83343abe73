package secrets

import (
	"strings"
	"testing"
)

func TestOrdinaryValuesAreNoSecrets(t *testing.T) {
	for _, value := range []string{
		"workspace-write", "your-key-goes-here", "123456789012", "/run/user/1000/keyring", "~/.ssh/id_ed25519",
		"https://example.com/oauth2/token", "${OTHER_API_KEY}",
	} {
		if found := secretsIn("SOME_KEY", value); found != nil {
			t.Errorf("%q would be redacted", found)
		}
	}
}

func FuzzSecrets(f *testing.F) {
	f.Add("a://b:c@d\n-----BEGIN KEY-----\n e1 ")
	f.Fuzz(func(t *testing.T, value string) {
		for _, secret := range secretsIn("KEY", value) {
			if secret == "" || !strings.Contains(value, secret) || strings.Contains(secret, "\n") {
				t.Errorf("%q cannot be found in a line of %q", secret, value)
			}
		}
	})
}
