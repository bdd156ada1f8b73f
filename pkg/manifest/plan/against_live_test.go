package plan_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rcadm/rcadm/internal/openid/openidtest"
	"github.com/rcadm/rcadm/pkg/manifest/plan"
)

// fieldTrial holds the offline plan against the live one, on a server that it empties after each round.
type fieldTrial struct {
	*rig
	fieldCase
	// placeholders are pairs for a strings.Replacer, and bucket is new in each round, since none can be deleted.
	placeholders []string
	bucket       string
}

func (f *fieldTrial) text(way string) string {
	text := "version: 1\n" + sharedPolicies + strings.Replace(f.frame, "HERE", way, 1)
	return strings.NewReplacer(append(f.placeholders, "BUCKET", f.bucket)...).Replace(text)
}

// round leaves the server as one way does, and plans every other way.
func (f *fieldTrial) round(before string) (compared int) {
	f.folder = f.TempDir()
	succeed(f, os.WriteFile(filepath.Join(f.folder, "secret.txt"), []byte("secret-in-a-file"), 0o600))
	succeed(f, os.WriteFile(filepath.Join(f.folder, "policy.json"), []byte(`{"Version": "2012-10-17", "Statement": `+
		`[{"Effect": "Allow", "Action": ["s3:PutObject"], "Resource": ["arn:aws:s3:::lake/*"]}]}`), 0o600))
	defer f.empty()
	f.options.Prune = true
	if _, err := f.tryApply(f.Context(), f.text(before)); err != nil {
		f.Logf("this server cannot hold %q: %v", before, err)
		return 0
	}
	earlierWays := []string{before}
	for _, wanted := range append([]string{""}, f.ways...) {
		for _, f.options.Prune = range []bool{true, false} {
			if f.options.Prune && wanted != "" && !strings.HasSuffix(wanted, "{}") {
				continue // Pruning bears only on what is dropped.
			}
			preview := sync.OnceValues(func() (plan.Report, error) {
				return plan.Preview(f.Context(), f.Client, f.manifest(f.text(wanted)), f.options)
			})
			if f.options.Prune && wanted == "" && before != "" {
				// A field that is left to the server may be so by hand, while the earlier manifest states nothing.
				if undoing, err := preview(); err == nil && !undoing.Changed {
					earlierWays = append(earlierWays, "")
				}
			}
			for _, earlier := range earlierWays {
				if f.compare(preview, before, earlier, wanted) {
					compared++
				}
			}
		}
	}
	return compared
}

// compare reports whether the live plan was needed, and could be made.
func (f *fieldTrial) compare(preview func() (plan.Report, error), before, earlier, wanted string) bool {
	options := plan.AgainstOptions{Server: must(f.Server(f.Context()))(f), Prune: f.options.Prune}
	offline, offlineErr := plan.Against(f.manifest(f.text(earlier)), f.manifest(f.text(wanted)), options)
	if offlineErr == nil && offline.Changed && offline.MayGain() && wanted != earlier {
		return false // The live plan can find no more than that.
	}
	live, err := preview()
	if err != nil {
		return false // Apply refuses it too.
	}
	succeed(f, offlineErr)
	if fault := disagreement(live, offline, before != earlier, wanted == earlier); fault != "" {
		f.Errorf("%s from %q (once %q) to %q, with prune %v: %+v", fault, earlier, before, wanted,
			f.options.Prune, live.Changes)
	}
	return true
}

func disagreement(live, offline plan.Report, isUnstated, isSame bool) string {
	switch {
	case isSame && (offline.Changed || offline.MayGain() || len(offline.Exceptions) > 0):
		return "the offline plan finds something"
	case live.MayGain() && !offline.MayGain():
		return "only the live plan has a gain"
	case live.Changed && !offline.Changed && (!isUnstated || len(offline.Exceptions) == 0):
		return "only the live plan has a change"
	case !live.Changed && offline.Changed && offline.Summary.Delete == 0 && !isUnstated:
		return "only the offline plan has a change" // A deletion comes with a note that it takes pruning.
	default:
		return ""
	}
}

func (f *fieldTrial) empty() {
	f.options.Prune = true
	text := "version: 1\n"
	if f.section() != "" {
		text += f.section() + ": {}\n"
	}
	if f.frame == inBucket {
		text += "buckets: {" + f.bucket + ": {policy: none}}"
	}
	must(f.tryApply(f.Context(), text))(f)
}

func (c fieldCase) name() string { return strings.Fields(c.fields)[0] }

func testAgainstAgrees(t *testing.T, start starter, applies func(fieldCase) bool) {
	r := newRig(t, start)
	// The default transport keeps two connections, and would dial again for most requests of each plan.
	pool := &http.Transport{MaxIdleConnsPerHost: 64}
	defer pool.CloseIdleConnections()
	r.intercept = func(request *http.Request, _ string) (*http.Response, error) { return pool.RoundTrip(request) }
	r.options.Restart = true
	r.options.Getenv = func(name string) string { return "secret-in-" + name }
	hook := httptest.NewServer(http.NotFoundHandler())
	defer hook.Close()
	day := func(days int) string { return time.Now().AddDate(0, 0, days).Format(time.DateOnly) }
	placeholders := []string{
		"OTHER_ISSUER", openidtest.Start(t).URL, "ISSUER", openidtest.Start(t).URL, "HOOK", hook.URL,
		"SOON", day(20), "LATER", day(200),
	}
	// Every later plan would read the buckets that a case leaves, so those cases come last.
	var plain, withBuckets []fieldCase
	for _, c := range fieldCases() {
		if strings.Contains(c.fields, "bucket") {
			withBuckets = append(withBuckets, c)
		} else {
			plain = append(plain, c)
		}
	}
	for i, c := range append(plain, withBuckets...) {
		if !applies(c) {
			continue
		}
		t.Run(c.name(), func(t *testing.T) {
			r.TB = t
			trial := fieldTrial{rig: r, fieldCase: c, placeholders: placeholders}
			compared := 0
			for j, way := range append([]string{""}, c.ways...) {
				trial.bucket = fmt.Sprintf("bucket-%d-%d", i, j)
				compared += trial.round(way)
			}
			if compared == 0 {
				t.Error("the server refused every plan")
			}
		})
	}
}

func TestAgainstAgreesWithTheLivePlan(t *testing.T) {
	t.Parallel()
	testAgainstAgrees(t, bundled, func(c fieldCase) bool { return c.section() != "ldap" })
}
