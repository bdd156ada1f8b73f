package phrase_test

import (
	"testing"

	"github.com/rcadm/rcadm/internal/phrase"
)

func TestPhrases(t *testing.T) {
	fields := []string{"as", "grace", "groups"}
	for _, c := range []struct{ got, want string }{
		{phrase.Count(0, "key"), "0 keys"},
		{phrase.Count(1, "key"), "1 key"},
		{phrase.Some(fields, 3), "as, grace, groups"},
		{phrase.Some(fields, 2), "as, grace and 1 more"},
		{phrase.Nearest("Group", fields), "groups"},
		{phrase.Nearest("to", fields), ""},
		{phrase.Nearest("members", fields), ""},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
