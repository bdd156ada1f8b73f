package plan_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/bucket"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest/plan"
)

// serves makes an S3 request, which is unsigned if the credentials are empty, and reports whether it was let through.
func (r *rig) serves(as aws.Credentials, method, path string) bool {
	request := must(http.NewRequest(method, r.url+"/"+path, nil))(r)
	request.Close = true
	if as.HasKeys() {
		if err := peertest.Sign(request, nil, as, "s3", time.Now()); err != nil {
			r.Fatal(err)
		}
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		r.Fatal(err)
	}
	response.Body.Close()
	return response.StatusCode != http.StatusForbidden
}

// fencedFolder gives a user a folder that the bucket's policy keeps it from writing to, and opens two others.
func fencedFolder(folder string) string {
	return strings.ReplaceAll(`
version: 1
buckets:
  books:
    anonymous: {always/: read, FOLDER-public/: read}
    policy:
      document:
        Version: "2012-10-17"
        Statement: [{Effect: Deny, Principal: "*", Action: "s3:PutObject", Resource: "arn:aws:s3:::books/FOLDER/*"}]
users:
  clerk: {secret: {env: SECRET}, grants: {books/FOLDER/: rw}}
`, "FOLDER", folder)
}

func TestNoSuccessorEscapesABucketsDeny(t *testing.T) { testSuccessorsOfDeniedKeys(t, bundled) }

// testSuccessorsOfDeniedKeys replaces a key that a bucket's policy denies by name, both by hand and by a renewal.
func testSuccessorsOfDeniedKeys(t *testing.T, start starter) {
	const text = `version: 1
buckets: {vault: {%s}}
users: {amy: {grants: {vault: rw}, serviceAccounts: {etl: {write: {dotenv: etl.env}, %s}}}}`
	const denying = `policy: {document: {Version: "2012-10-17", Statement: {Effect: Deny, Principal: {AWS: [%q]},
  Action: "s3:PutObject", Resource: "arn:aws:s3:::vault/*"}}}`
	r := newRig(t, start)
	r.apply(fmt.Sprintf(text, "", "expiry: 10d"))
	old := r.savedKey("etl.env")
	r.apply(fmt.Sprintf(text, fmt.Sprintf(denying, old.AccessKeyID), "expiry: 10d"))
	isBound := !r.serves(old, "PUT", "vault/x")

	_, rotation := r.RotateServiceAccount(t.Context(), old.AccessKeyID, client.Rotation{
		Save: func(iam.ServiceAccount) error { return iam.Errorf(iam.Failed, "the old key is to stay") },
	})
	_, renewal := r.tryApply(t.Context(), fmt.Sprintf(text, "", dueForRenewal))
	for _, err := range []error{rotation, renewal} {
		if errors.Is(err, iam.Conflict) != isBound {
			t.Errorf("whether the Deny binds the key: %t, and the error: %v", isBound, err)
		}
	}
	r.apply(fmt.Sprintf(text, "policy: none", dueForRenewal))
	if r.savedKey("etl.env").AccessKeyID == old.AccessKeyID {
		t.Error("a run that removes the Deny does not renew the key")
	}
}

func TestBucketOrder(t *testing.T) { testBucketOrder(t, bundled) }

// testBucketOrder asks the server, after every write of a run, what the user and the public can do.
func testBucketOrder(t *testing.T, start starter) {
	r := newRig(t, start)
	r.apply(fencedFolder("old"))
	denyBinds := must(r.Server(t.Context()))(t).BucketPolicies.DenyBindsSigned
	clerk := aws.Credentials{AccessKeyID: "clerk", SecretAccessKey: givenSecret}
	var moments []string
	r.intercept = func(request *http.Request, route string) (*http.Response, error) {
		if request.Method == http.MethodGet {
			return nil, nil
		}
		response, err := http.DefaultTransport.RoundTrip(request)
		if denyBinds && (r.serves(clerk, "PUT", "books/old/x") || r.serves(clerk, "PUT", "books/new/x")) {
			t.Errorf("after %s the user could write", route)
		}
		moment := []string{route}
		for _, folder := range []string{"always", "old-public", "new-public"} {
			if r.serves(aws.Credentials{}, "GET", "books/"+folder+"/x") {
				moment = append(moment, folder)
			}
		}
		moments = append(moments, strings.Join(moment, " "))
		return response, err
	}
	r.apply(fencedFolder("new"))
	want := []string{"books always", "add-canned-policy always", "books always new-public"}
	if !slices.Equal(moments, want) {
		t.Errorf("the writes, each with what was public after it, were %q; want %q", moments, want)
	}
}

func TestAManifestWithoutBucketsAsksForNone(t *testing.T) {
	r := newRig(t, bundled)
	r.intercept = func(request *http.Request, _ string) (*http.Response, error) {
		if !strings.Contains(request.URL.Path, "/admin/") {
			t.Errorf("it sent %s %s", request.Method, request.URL)
		}
		return nil, nil
	}
	r.options.Prune = true
	r.apply("version: 1\nusers: {clerk: {grants: {books: rw}}}")
}

// No bucket's reply is sent until several have been asked for, so reading them one by one would never finish.
func TestManyBucketsAreReadConcurrently(t *testing.T) {
	const buckets, together = 2000, 8
	r := newRig(t, bundled)
	text := strings.Builder{}
	text.WriteString("version: 1\nbuckets:\n")
	for i := range buckets {
		fmt.Fprintf(&text, "  bucket-%04d: {anonymous: none}\n", i)
	}
	var mutex sync.Mutex
	asked, enough := 0, make(chan struct{})
	r.intercept = func(_ *http.Request, route string) (*http.Response, error) {
		if strings.HasPrefix(route, "bucket-") {
			mutex.Lock()
			asked++
			if asked == together {
				close(enough)
			}
			mutex.Unlock()
			<-enough
		}
		return nil, nil
	}
	if planned := r.plan(text.String()); planned.Summary.Create != buckets || asked != buckets {
		t.Errorf("%d requests gave %+v", asked, planned.Summary)
	}
}

func TestAGrantPolicyThatOthersHoldIsNotChanged(t *testing.T) {
	r := newRig(t, bundled)
	r.apply("version: 1\nusers: {clerk: {grants: {books: ro}}, other: {policies: [rcadm-grants-user-clerk]}}")
	_, err := r.tryApply(t.Context(), "version: 1\nusers: {clerk: {grants: {books: rw}}}")
	if err == nil || !strings.Contains(err.Error(), "which user other would hold too") {
		t.Errorf("widening it gave %v", err)
	}
	exported := must(plan.Export(t.Context(), r.Client, plan.ExportOptions{}))(t)
	if planned := r.plan(string(exported.Content)); planned.Changed {
		t.Errorf("the export would change %+v", planned.Changes)
	}
	r.apply("version: 1\nusers: {clerk: }")
	if r.state().Policies["rcadm-grants-user-clerk"] == nil {
		t.Error("the policy was removed from under its other holder")
	}
}

func TestSyncCarriesBucketPolicies(t *testing.T) { testSyncBuckets(t, bundled, bundled) }

func testSyncBuckets(t *testing.T, startSource, startTarget starter) {
	ctx := t.Context()
	source, target := newRig(t, startSource), newRig(t, startTarget)
	source.apply(`
version: 1
buckets:
  gallery: {anonymous: {pub/: read}, objectLock: true}
  shared: {anonymous: {pub/: read}, versioned: true}
  private:
  closed:
`)
	target.apply("version: 1\nbuckets: {shared: , closed: {anonymous: read}, extra: {anonymous: read}}")
	// On MinIO whoever may read an object can get its old versions too, by spoofing a condition key.
	from, to := must(source.Server(ctx))(t), must(target.Server(ctx))(t)
	options := plan.CopyOptions{AcceptWider: to.Product == backend.MinIO && from.Product != backend.MinIO}
	result := must(plan.Sync(ctx, source.Client, target.Client, options))(t)
	if result.Verified.BucketPolicies != 2 || !strings.Contains(strings.Join(result.Exceptions, "\n"), "closed") {
		t.Errorf("verified %+v, except %q", result.Verified, result.Exceptions)
	}
	if !slices.ContainsFunc(result.Notes, func(note string) bool { return strings.HasSuffix(note, ": private") }) {
		t.Errorf("no note names just the bucket that the target lacks: %q", result.Notes)
	}
	var got []string
	infos, _, err := bucket.List(ctx, target.Client)
	succeed(t, err)
	for _, info := range infos {
		got = append(got, fmt.Sprint(info.Name, " ", info.Versioned, info.ObjectLock, info.Anonymous))
	}
	want := []string{
		"closed false false [read:closed]", "extra false false [read:extra]",
		"gallery true true [read:gallery/pub/]", "shared false false [read:shared/pub/]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the target has %q; want %q", got, want)
	}
	unsigned := aws.Credentials{}
	if !target.serves(unsigned, "GET", "gallery/pub/x") || target.serves(unsigned, "GET", "gallery/x") {
		t.Error("the target does not serve exactly gallery/pub/")
	}
	if again := must(plan.Sync(ctx, source.Client, target.Client, options))(t); again.Changed {
		t.Errorf("a second sync changed %+v", again.Changes)
	}
	var differing []string
	for _, change := range must(plan.Diff(ctx, source.Client, target.Client, plan.DiffOptions{}))(t).Changes {
		differing = append(differing, change.Name)
	}
	if !slices.Equal(differing, []string{"closed", "extra"}) {
		t.Errorf("diff lists %q", differing)
	}

	options.Prune = true
	must(plan.Sync(ctx, source.Client, target.Client, options))(t)
	if target.serves(unsigned, "GET", "closed/x") || !target.serves(unsigned, "GET", "extra/x") {
		t.Error("pruning did not close exactly the bucket that is closed on the source")
	}
	must(target.Bucket(ctx, "closed", client.BucketDetails{}))(t)
}

func TestABucketThatAppearsMeanwhileKeepsItsPolicy(t *testing.T) {
	r := newRig(t, bundled)
	r.options.Confirm = func(ctx context.Context, _ plan.Report) error {
		_, err := r.CreateBucket(ctx, client.NewBucket{Name: "gallery"})
		return err
	}
	_, err := r.tryApply(t.Context(), "version: 1\nbuckets: {gallery: {anonymous: read}}")
	if !errors.Is(err, iam.Conflict) || r.serves(aws.Credentials{}, "GET", "gallery/x") {
		t.Errorf("somebody else's bucket was made public, with the error %v", err)
	}
}

func TestSyncPrunesNoDenyOfABucket(t *testing.T) {
	source, target := newRig(t, bundled), newRig(t, bundled)
	source.apply("version: 1\nbuckets: {guarded: }")
	target.apply(`
version: 1
buckets:
  guarded:
    policy:
      document:
        Version: "2012-10-17"
        Statement: [{Effect: Deny, Principal: "*", Action: "s3:DeleteObject", Resource: "arn:aws:s3:::guarded/*"}]
`)
	options := plan.CopyOptions{Options: plan.Options{Prune: true}}
	result := must(plan.Sync(t.Context(), source.Client, target.Client, options))(t)
	if result.Changed || !strings.Contains(strings.Join(result.Exceptions, "\n"), "guarded") {
		t.Errorf("it changed %+v, except %q", result.Changes, result.Exceptions)
	}
}

func TestSyncNamesThePolicyOfABucketThatTheSourceLacks(t *testing.T) {
	source, target := newRig(t, bundled), newRig(t, bundled)
	target.apply("version: 1\nbuckets: {gallery: {anonymous: read}, plain: }")
	options := plan.CopyOptions{Options: plan.Options{Prune: true}}
	result := must(plan.Sync(t.Context(), source.Client, target.Client, options))(t)
	want := []string{"bucket policies only on the target, where they stay: gallery (public)"}
	if !slices.Equal(result.Exceptions, want) || !target.serves(aws.Credentials{}, "GET", "gallery/x") {
		t.Errorf("it changed %+v, except %q", result.Changes, result.Exceptions)
	}
}

func TestAPartialListOfBucketsIsNeverTakenForAll(t *testing.T) {
	ctx := t.Context()
	const operator = `
version: 1
policies:
  operator:
    document:
      Version: "2012-10-17"
      Statement:
        - {Effect: Allow, Action: "admin:*"}
        - {Effect: Allow, Action: "s3:*", Resource: ["arn:aws:s3:::ledger", "arn:aws:s3:::ledger/*"]}
users:
  operator: {policies: [operator], secret: {env: SECRET}}
buckets:
  ledger:
`
	source, target := newRig(t, bundled), newRig(t, bundled)
	source.apply(operator)
	target.apply(operator + "  gallery: {anonymous: read}")
	limited := target.connect(target.url, "operator", givenSecret)

	for command, said := range map[string][]string{
		"sync":   must(plan.Sync(ctx, source.Client, limited, plan.CopyOptions{}))(t).Exceptions,
		"diff":   must(plan.Diff(ctx, source.Client, limited, plan.DiffOptions{}))(t).Exceptions,
		"export": must(plan.Export(ctx, limited, plan.ExportOptions{}))(t).Notes,
	} {
		if !strings.Contains(strings.Join(said, "\n"), "buckets that the caller may not list") {
			t.Errorf("%s says only %q", command, said)
		}
	}
}
