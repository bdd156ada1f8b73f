//go:build peers

package plan_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest/plan"
)

// keepsNewVersions uploads an object as root, and reports whether the server then refuses to delete that version.
func (r *rig) keepsNewVersions(bucket string) bool {
	send := func(method, query string) (status int, version string) {
		request := must(http.NewRequest(method, r.url+"/"+bucket+"/new"+query, nil))(r)
		request.Header.Set("Content-MD5", "1B2M2Y8AsgTpgAmY7PhCfg==") // That of no bytes.
		root := aws.Credentials{AccessKeyID: peertest.RootUser, SecretAccessKey: peertest.RootPassword}
		succeed(r, peertest.Sign(request, nil, root, "s3", time.Now()))
		response, err := peertest.Send(request)
		succeed(r, err)
		response.Body.Close()
		return response.StatusCode, response.Header.Get("X-Amz-Version-Id")
	}
	status, version := send(http.MethodPut, "")
	if status != http.StatusOK || version == "" {
		r.Fatalf("an upload to %s got %d and the version %q", bucket, status, version)
	}
	status, _ = send(http.MethodDelete, "?versionId="+version)
	return status != http.StatusNoContent
}

func TestACopyKeepsDefaultRetentionsOrNamesThem(t *testing.T) {
	servers := realServers()
	for _, way := range [][2]string{{"minio", "rustfs"}, {"rustfs", "minio"}} {
		if servers[way[0]] == nil || servers[way[1]] == nil {
			t.Skip("it needs both servers")
		}
		from, to := newRig(t, servers[way[0]]), newRig(t, servers[way[1]])
		from.apply(`
version: 1
buckets:
  public: {objectLock: true, anonymous: {pub/: read}}
  private: {objectLock: true}
  existing: {objectLock: true}
  unretained: {objectLock: true}`)
		to.apply("version: 1\nbuckets: {existing: {objectLock: true}}")
		for bucket, retention := range map[string]iam.Retention{
			"public": {Mode: "COMPLIANCE", Days: 30}, "private": {Mode: "GOVERNANCE", Years: 1},
			"existing": {Mode: "COMPLIANCE", Days: 1},
		} {
			succeed(t, from.Writer().PutDefaultRetention(t.Context(), bucket, retention))
		}

		result := to.copyTwice(func() (*plan.CopyResult, error) {
			return plan.Sync(t.Context(), from.Client, to.Client, plan.CopyOptions{AcceptWider: true})
		})
		for bucket, want := range map[string]bool{"public": true, "private": true, "existing": false, "unretained": false} {
			if to.keepsNewVersions(bucket) != want {
				t.Errorf("from %s to %s, whether %s keeps new versions is not %t", way[0], way[1], bucket, want)
			}
		}
		if text := strings.Join(result.Exceptions, "\n"); !strings.Contains(text, "target already has: existing") {
			t.Errorf("from %s to %s, the exceptions are: %s", way[0], way[1], text)
		}
		var differing []string
		for _, change := range must(plan.Diff(t.Context(), from.Client, to.Client, plan.DiffOptions{}))(t).Changes {
			differing = append(differing, change.Name)
		}
		if !slices.Equal(differing, []string{"existing"}) {
			t.Errorf("from %s to %s, these differ after the copy: %q", way[0], way[1], differing)
		}
		notes := must(plan.Export(t.Context(), from.Client, plan.ExportOptions{}))(t).Notes
		if !strings.Contains(strings.Join(notes, "\n"), "set it again for existing, private") {
			t.Errorf("the export of %s has the notes %q", way[0], notes)
		}
	}
}

func TestACopyNamesTheBucketsWhoseLockItCannotRead(t *testing.T) {
	for kind, start := range realServers() {
		from, to := newRig(t, start), newRig(t, bundled)
		from.apply(`
version: 1
buckets: {vault: {objectLock: true}}
policies:
  operator:
    document:
      Version: "2012-10-17"
      Statement:
        - {Effect: Allow, Action: "admin:*"}
        - {Effect: Allow, Action: [s3:ListAllMyBuckets, s3:GetBucketPolicy], Resource: "arn:aws:s3:::*"}
users: {operator: {policies: [operator], secret: {env: A}}}`)
		limited := from.connect(from.url, "operator", givenSecret)
		result := must(plan.Sync(t.Context(), limited, to.Client, plan.CopyOptions{AcceptWider: true}))(t)
		if text := strings.Join(result.Exceptions, "\n"); !strings.Contains(text, "only a new bucket can get: vault") {
			t.Errorf("from %s, the exceptions are: %s", kind, text)
		}
	}
}

func TestACopyNamesTheVersionedBucketsThatItDoesNotCreate(t *testing.T) {
	for kind, start := range realServers() {
		from, to := newRig(t, start), newRig(t, bundled)
		from.apply("version: 1\nbuckets: {history: {versioned: true}, plain: {}}")
		result := must(plan.Sync(t.Context(), from.Client, to.Client, plan.CopyOptions{AcceptWider: true}))(t)
		if text := strings.Join(result.Notes, "\n") + "\n"; !strings.Contains(text, "with versioning first: history\n") {
			t.Errorf("from %s, the notes are: %s", kind, text)
		}
	}
}
