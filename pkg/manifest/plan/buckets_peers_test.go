//go:build peers

package plan_test

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest/plan"
)

func TestBucketsOnRealServers(t *testing.T) {
	for kind, start := range realServers() {
		t.Run(kind, func(t *testing.T) {
			t.Run("order", func(t *testing.T) { testBucketOrder(t, start) })
			t.Run("successors", func(t *testing.T) { testSuccessorsOfDeniedKeys(t, start) })
			t.Run("onboard", func(t *testing.T) { testOnboard(t, start) })
			t.Run("onboard of taken names", func(t *testing.T) { testOnboardOfTakenNames(t, start) })
			t.Run("omitted expiry", func(t *testing.T) { testOmittedExpiry(t, start) })
			t.Run("racing onboards", func(t *testing.T) { testRacingOnboards(t, start) })
			for targetKind, startTarget := range realServers() {
				t.Run("sync to "+targetKind, func(t *testing.T) { testSyncBuckets(t, start, startTarget) })
			}
		})
	}
}

func TestPublicAccessBlock(t *testing.T) {
	start, atHand := realServers()[string(backend.RustFS)]
	if !atHand {
		t.Skip("only RustFS has a public access block")
	}
	source, target := newRig(t, start), newRig(t, bundled)
	const public = "version: 1\nbuckets: {gallery: {anonymous: {pub/: read}}}"
	source.apply(public)
	body := []byte(`<PublicAccessBlockConfiguration><BlockPublicPolicy>true</BlockPublicPolicy>` +
		`<RestrictPublicBuckets>true</RestrictPublicBuckets></PublicAccessBlockConfiguration>`)
	request := must(http.NewRequest(http.MethodPut, source.url+"/gallery?publicAccessBlock", bytes.NewReader(body)))(t)
	root := aws.Credentials{AccessKeyID: peertest.RootUser, SecretAccessKey: peertest.RootPassword}
	if err := peertest.Sign(request, body, root, "s3", time.Now()); err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if source.serves(aws.Credentials{}, "GET", "gallery/pub/x") {
		t.Fatalf("the block did not take effect: %s", response.Status)
	}

	_, err = source.tryApply(t.Context(), "version: 1\nbuckets: {gallery: {anonymous: read}}")
	if !errors.Is(err, iam.InvalidInput) || !strings.Contains(err.Error(), "public access block") {
		t.Errorf("opening the bucket gave %v", err)
	}
	_, err = plan.Sync(t.Context(), source.Client, target.Client, plan.CopyOptions{})
	if err == nil || target.serves(aws.Credentials{}, "GET", "gallery/pub/x") {
		t.Errorf("a copy made the blocked bucket public, with the error %v", err)
	}
	exported := must(plan.Export(t.Context(), source.Client, plan.ExportOptions{}))(t)
	if !strings.Contains(strings.Join(exported.Notes, "\n"), "may open gallery") {
		t.Errorf("an export leaves out the block with the notes %q", exported.Notes)
	}
	target.apply(public)
	if report := must(plan.Diff(t.Context(), source.Client, target.Client, plan.DiffOptions{}))(t); !report.MayGain() {
		t.Errorf("a diff misses that only the first server blocks the bucket: %+v", report)
	}
	source.apply("version: 1\nbuckets: {gallery: {anonymous: none}}")
}
