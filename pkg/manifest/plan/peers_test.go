//go:build peers

package plan_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest/plan"
)

func realServers() map[string]starter {
	kinds := map[string]starter{}
	for target, start := range peertest.Stores() {
		kinds[string(target)] = func(tb testing.TB) (url, rootUser, rootPassword string) {
			return start(tb).URL, peertest.RootUser, peertest.RootPassword
		}
	}
	return kinds
}

func TestOnRealServers(t *testing.T) {
	for kind, start := range realServers() {
		t.Run(kind, func(t *testing.T) {
			t.Run("apply", func(t *testing.T) { testApply(t, start) })
			t.Run("both sides rotate", func(t *testing.T) { testBothRotate(t, start) })
			t.Run("import", func(t *testing.T) { testImport(t, start) })
			t.Run("obstacles", func(t *testing.T) { testObstacles(t, start) })
			t.Run("names", func(t *testing.T) { testSyncKeepsUnusualNames(t, start) })
		})
	}
}

func TestSyncBetweenEveryPair(t *testing.T) {
	kinds := realServers()
	kinds["bundled"] = bundled
	testSync(t, kinds)
}

func BenchmarkApplyOnRealServers(b *testing.B) {
	for kind, start := range realServers() {
		b.Run(kind, func(b *testing.B) { benchmarkApply(b, start) })
	}
}

func TestWhatWasRevokedStaysSoOnRealServers(t *testing.T) {
	for kind, start := range realServers() {
		t.Run(kind, func(t *testing.T) { testRevocations(t, start) })
	}
}

// RustFS takes an expiry that is seconds away, and forgets the key then.
func TestADisabledKeyThatRustFSHasForgottenIsNotMadeAgain(t *testing.T) {
	for kind, start := range realServers() {
		r := newRig(t, start)
		if !must(r.Server(t.Context()))(t).Apply.ForgetsExpiredKeys {
			continue
		}
		checkWithheld := func(text, leaked string) {
			// Reading it back fails if it has expired by then, which is no matter here.
			soon := client.KeyUpdate{Status: iam.Disabled, Expiration: new(time.Now().Add(10 * time.Second))}
			_, _, _ = r.UpdateServiceAccount(t.Context(), leaked, soon)
			isKept := func() bool { return r.state().ServiceAccounts[leaked].AccessKey != "" }
			for deadline := time.Now().Add(time.Minute); isKept(); time.Sleep(time.Second) {
				if time.Now().After(deadline) {
					t.Fatalf("%s still has the key", kind)
				}
			}
			if result := r.apply(text); result.Changed || len(result.Exceptions) != 1 {
				t.Errorf("%s, with the files %v: %+v", kind, r.files(), result)
			}
		}
		r.apply(etlWith("description: nightly"))
		checkWithheld(etlWith("description: nightly"), r.saved("etl.env").AccessKey)
		r.folder = t.TempDir()
		checkWithheld(etlWith(dueForRenewal), r.disableOnFreshRunner(etlWith(dueForRenewal)))
	}
}

// RustFS lets a public bucket serve the member of a disabled group, which is no doing of the group's.
func TestADisabledGroupIsNotListedAsGainingFromAPublicBucket(t *testing.T) {
	const text = `version: 1
buckets:
  pub:
    policy:
      document:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: "*", Action: s3:ListBucket, Resource: "arn:aws:s3:::pub"}]
groups: {paused: {status: disabled}}
users: {amy: {secret: {env: A}, groups: [paused]}}`
	from := newRig(t, bundled)
	from.apply(text)
	for kind, start := range realServers() {
		to := newRig(t, start)
		to.apply(text)
		var gainers []string
		for _, change := range must(plan.Diff(t.Context(), from.Client, to.Client, plan.DiffOptions{}))(t).Access {
			for _, who := range change.Identities {
				gainers = append(gainers, who.Name)
			}
		}
		isServed := to.statusOf("amy", http.MethodGet, "pub", "Accept", "*/*") == http.StatusOK
		if slices.Contains(gainers, "paused") || slices.Contains(gainers, "amy") != isServed {
			t.Errorf("%s lists %v, and serves amy: %t", kind, gainers, isServed)
		}
	}
}

// Without a repeat, about one such run in fifteen fails on RustFS.
func TestClearingPoliciesBesideAFirstAttachmentDoesNotFail(t *testing.T) {
	for _, start := range realServers() {
		r := newRig(t, start)
		r.options.Prune = true
		for range 40 {
			r.apply("version: 1\ngroups: {a: , b: , c: , d: {policies: [readonly]}, e: , f: }")
			r.apply("version: 1")
		}
	}
}
