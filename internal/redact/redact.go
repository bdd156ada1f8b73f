// Package redact removes secrets from text that a peer wrote, before it is shown or logged.
package redact

import (
	"html"
	"net/url"
	"strconv"
	"strings"

	"github.com/rcadm/rcadm/pkg/iam"
)

// mark stands where a secret stood.
const mark = "[redacted]"

// Text hides each secret, as it is and as a URL, XML or a quoted string spells it.
// One too short to be any server's secret stays: hiding the token "expired" would only garble "token expired".
func Text(text string, secrets ...string) string {
	for _, secret := range secrets {
		if len(secret) < iam.MinSecretLength {
			continue
		}
		quoted := strconv.Quote(secret)
		for _, spelling := range []string{secret, url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret), quoted[1 : len(quoted)-1]} {
			text = strings.ReplaceAll(text, spelling, mark)
		}
	}
	return text
}
