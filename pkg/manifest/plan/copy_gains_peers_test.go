//go:build peers

package plan_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest/plan"
)

// statusOf sends a request with one header, signed with the secret that the manifests give.
func (r *rig) statusOf(user, method, path, header, value string) int {
	request := must(http.NewRequest(method, r.url+"/"+path, nil))(r)
	request.Header.Set(header, value)
	request.Header.Set("Content-MD5", "1B2M2Y8AsgTpgAmY7PhCfg==") // That of no bytes.
	signer := aws.Credentials{AccessKeyID: user, SecretAccessKey: givenSecret}
	succeed(r, peertest.Sign(request, nil, signer, "s3", time.Now()))
	response, err := peertest.Send(request)
	succeed(r, err)
	response.Body.Close()
	return response.StatusCode
}

func TestWhatMinIOAllowsBeyondItsPoliciesIsDeniedOrStopsACopy(t *testing.T) {
	from, to := newRig(t, bundled), newRig(t, realServers()["minio"])
	to.apply("version: 1\nbuckets: {locked: {objectLock: true}, books: {versioned: true}}")
	refusal := func(options plan.CopyOptions) string {
		_, err := plan.Sync(t.Context(), from.Client, to.Client, options)
		if err == nil || iam.AsError(err).Remedy != iam.RemedyAcceptWider {
			t.Fatalf("the error is %v", err)
		}
		return err.Error()
	}

	from.apply("version: 1\nusers: {amy: {secret: {env: A}, grants: {locked: write}}}")
	if must(to.Server(t.Context()))(t).SkipsLegalHold() {
		if text := refusal(plan.CopyOptions{AsWritten: true}); !strings.Contains(text, "legal hold") {
			t.Errorf("as written: %s", text)
		}
	}
	must(plan.Sync(t.Context(), from.Client, to.Client, plan.CopyOptions{AcceptWider: true}))(t)
	to.apply("version: 1\nusers: {amy: {grants: {locked: write}}}")
	plain := to.statusOf("amy", "PUT", "locked/x", "Content-Type", "text/plain")
	held := to.statusOf("amy", "PUT", "locked/y", "X-Amz-Object-Lock-Legal-Hold", "ON")
	if plain != http.StatusOK || held != http.StatusForbidden {
		t.Errorf("an upload gets %d, and one with a legal hold %d", plain, held)
	}

	from.apply("version: 1\nusers: {bob: {secret: {env: A}, grants: {books: [write, delete]}}}")
	if text := refusal(plan.CopyOptions{}); !strings.Contains(text, "user bob, by a forced delete: destroy versions") {
		t.Errorf("with a delete: %s", text)
	}
	must(plan.Sync(t.Context(), from.Client, to.Client, plan.CopyOptions{AcceptWider: true}))(t)
	to.statusOf("bob", "PUT", "books/x", "Content-Type", "text/plain")
	status := to.statusOf("bob", "DELETE", "books/x", "X-Minio-Force-Delete", "true")
	if status != http.StatusNoContent {
		t.Errorf("the forced delete that the copy stops for gets %d", status)
	}
}

func TestADisabledUserIsCopiedAsIfItWereEnabled(t *testing.T) {
	servers := realServers()
	if servers["rustfs"] == nil {
		t.Skip("it needs both servers")
	}
	const paused = `
version: 1
buckets: {books: {versioned: true}}
users: {amy: {secret: {env: A}, grants: {books: rw}, policies: [readwrite], status: disabled}}`
	minio, rustfs := newRig(t, servers["minio"]), newRig(t, servers["rustfs"])
	minio.apply(paused)
	rustfs.apply("version: 1\nbuckets: {books: {versioned: true}}")
	must(plan.Sync(t.Context(), minio.Client, rustfs.Client, plan.CopyOptions{}))(t)
	if status := rustfs.statusOf("amy", "PUT", "books/x", "Content-Type", "text/plain"); status == http.StatusOK {
		t.Error("the copy enabled the user")
	}
	for name, server := range map[string]*rig{"MinIO": minio, "RustFS": rustfs} {
		_, _, err := server.SetUserStatus(t.Context(), "amy", iam.Enabled)
		succeed(t, err)
		upload := server.statusOf("amy", "PUT", "books/x", "Content-Type", "text/plain")
		destroy := server.statusOf("amy", "DELETE", "books/x?versionId=null", "Content-Type", "text/plain")
		if upload != http.StatusOK || destroy != http.StatusForbidden {
			t.Errorf("on %s, an upload gets %d, and the delete of a version %d", name, upload, destroy)
		}
	}

	from, to := newRig(t, bundled), newRig(t, servers["minio"])
	from.apply(strings.Replace(paused, "policies: [readwrite], ", "", 1))
	_, err := plan.Sync(t.Context(), from.Client, to.Client, plan.CopyOptions{})
	if err == nil || !strings.Contains(err.Error(), "user amy, by a forced delete") {
		t.Errorf("a copy to MinIO gives %v", err)
	}
}

func TestDetachingAPolicyByItsNameBeforeAMoveDoesNotPassForDone(t *testing.T) {
	servers := realServers()
	if servers["rustfs"] == nil {
		t.Skip("it needs both servers")
	}
	from, to := newRig(t, servers["minio"]), newRig(t, servers["rustfs"])
	from.apply("version: 1\nusers: {amy: {secret: {env: A}, policies: [readwrite]}}")
	must(plan.Sync(t.Context(), from.Client, to.Client, plan.CopyOptions{}))(t)
	amy := client.Holder{User: "amy"}
	must(to.DetachPolicies(t.Context(), amy, "readonly"))(t)
	if _, err := to.DetachPolicies(t.Context(), amy, "readwrite"); !errors.Is(err, iam.Conflict) {
		t.Errorf("with the policies %v, the detach gives %v", must(to.User(t.Context(), "amy"))(t).Policies, err)
	}
	must(to.AttachPolicies(t.Context(), amy, "readwrite"))(t)
	if _, err := to.DetachPolicies(t.Context(), amy, "readwrite"); !errors.Is(err, iam.Conflict) {
		t.Errorf("after the old script has attached it again, the detach gives %v", err)
	}
	must(to.DetachPolicies(t.Context(), amy, "readwrite", "readwrite-copied"))(t)
}

func TestApplyAndSyncAgreeAfterAMoveToRustFS(t *testing.T) {
	start, available := realServers()["rustfs"]
	if !available {
		return
	}
	from, to := newRig(t, realServers()["minio"]), newRig(t, start)
	text := fencedOnMinIO + `  cyd: {grants: {books: rw}, serviceAccounts: {etl: {grants: {books/a/: ro}}}}
buckets: {books: {anonymous: {pub/: ro}}}
writtenFor: minio`
	from.apply(text)
	to.syncFrom(from)
	if result := to.apply(text); result.Changed {
		t.Errorf("apply changes %+v", result.Changes)
	}
	const version = "books/keep/x?versionId=00000000-0000-4000-8000-000000000001"
	if to.serves(aws.Credentials{AccessKeyID: "amy", SecretAccessKey: givenSecret}, "DELETE", version) {
		t.Error("amy may destroy a version in the denied folder")
	}
}

func TestAServersOwnBackupIsRestoredAsItWas(t *testing.T) {
	for kind, start := range realServers() {
		r := newRig(t, start)
		r.apply(fencedOnMinIO + "  cyd: {grants: {books: rw}, serviceAccounts: {etl: {grants: {books: ro}}}}")
		result, err := plan.Import(t.Context(), r.backup(), r.Client, plan.CopyOptions{})
		if err != nil || result.Changed || len(result.Exceptions) > 0 {
			t.Errorf("%s: %v, %+v", kind, err, result)
		}
	}
}

func TestBucketPoliciesThatRustFSHidesStopACopy(t *testing.T) {
	if start, available := realServers()["rustfs"]; available {
		testUnseenBucketPolicies(t, start)
	}
}

func TestACopyPinsWhatItCanAndStopsForOtherSpoofing(t *testing.T) {
	const manifest = `version: 1
policies:
  limited:
    document:
      Version: "2012-10-17"
      Statement: [{Effect: Allow, Action: "s3:PutObject", Resource: "arn:aws:s3:::books/*", Condition: %s}]
users: {amy: {secret: {env: A}, policies: [limited]}}`
	from, to := newRig(t, bundled), newRig(t, realServers()["minio"])
	to.apply("version: 1\nbuckets: {books: {}}")

	from.apply(fmt.Sprintf(manifest, `{Bool: {"aws:SecureTransport": "true"}}`))
	must(plan.Sync(t.Context(), from.Client, to.Client, plan.CopyOptions{}))(t)
	if status := to.statusOf("amy", "PUT", "books/x", "Securetransport", "true"); status != http.StatusForbidden {
		t.Errorf("an upload that spoofs TLS gets %d", status)
	}

	from.apply(fmt.Sprintf(manifest, `{IpAddress: {"aws:SourceIp": "192.0.2.0/24"}}`))
	_, err := plan.Sync(t.Context(), from.Client, to.Client, plan.CopyOptions{})
	if err == nil || !strings.Contains(err.Error(), "user amy, "+plan.BySpoofing+": write on books") {
		t.Fatalf("the error is %v", err)
	}
	must(plan.Sync(t.Context(), from.Client, to.Client, plan.CopyOptions{AcceptWider: true}))(t)
	if status := to.statusOf("amy", "PUT", "books/x", "Sourceip", "192.0.2.1"); status != http.StatusOK {
		t.Errorf("the upload that the copy stops for gets %d", status)
	}
}

func TestACopiedKeyCannotWidenItselfUnlessThatIsAccepted(t *testing.T) {
	from, to := newRig(t, bundled), newRig(t, realServers()["minio"])
	from.apply(`version: 1
users: {amy: {grants: {a-1: write, a-2: write},
  serviceAccounts: {k: {accessKey: narrow, secret: {env: A}, grants: {a-1: write}}}}}`)
	makesKey := func() bool {
		body := must(wire.Seal(givenSecret, []byte("{}")))(t)
		address := to.url + "/minio/admin/v3/add-service-account"
		request := must(http.NewRequest(http.MethodPut, address, bytes.NewReader(body)))(t)
		narrow := aws.Credentials{AccessKeyID: "narrow", SecretAccessKey: givenSecret}
		succeed(t, peertest.Sign(request, body, narrow, "s3", time.Now()))
		response, err := peertest.Send(request)
		succeed(t, err)
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	}
	must(plan.Sync(t.Context(), from.Client, to.Client, plan.CopyOptions{}))(t)
	if makesKey() {
		t.Error("the translated key makes another")
	}
	_, err := plan.Sync(t.Context(), from.Client, to.Client, plan.CopyOptions{AsWritten: true})
	isRefused := err != nil && strings.Contains(err.Error(), "key amy/k, by making itself a key")
	must(plan.Sync(t.Context(), from.Client, to.Client, plan.CopyOptions{AsWritten: true, AcceptWider: true}))(t)
	if makesKey() != isRefused {
		t.Errorf("a copy as written has the error %v", err)
	}
}

func TestACopyStopsForSessionsThatABucketsDenyWouldNoLongerBind(t *testing.T) {
	start, atHand := realServers()["rustfs"]
	if !atHand {
		t.Skip("only RustFS lets a session past such a Deny")
	}
	from, to := newRig(t, bundled), newRig(t, start)
	from.apply(`version: 1
buckets: {vault: {policy: {document: {Version: "2012-10-17",
  Statement: {Effect: Deny, Principal: {AWS: [amy]}, Action: "s3:PutObject", Resource: "arn:aws:s3:::vault/*"}}}}}
users: {amy: {secret: {env: A}, grants: {vault: write}}}`)
	_, err := plan.Sync(t.Context(), from.Client, to.Client, plan.CopyOptions{})
	if err == nil || !strings.Contains(err.Error(), "user amy, in a session: write on vault") {
		t.Errorf("the error is %v", err)
	}
}

func TestACopyToAMinIOThatHidesItsReleaseStopsForAGainOnAny(t *testing.T) {
	from, to := newRig(t, bundled), newRig(t, realServers()["minio"])
	from.apply("version: 1\nusers: {amy: {secret: {env: A}, grants: {locked: write}}}")
	to.apply(`version: 1
buckets: {locked: {objectLock: true}}
users: {mover: {secret: {env: A}, policies: [consoleAdmin, blind]}}
policies: {blind: {document: {Statement: [{Effect: Deny, Action: admin:ServerInfo}]}}}`)
	mover := to.connect(to.url, "mover", givenSecret)
	_, err := plan.Sync(t.Context(), from.Client, mover, plan.CopyOptions{})
	const gain = "user amy, by an upload that sets a legal hold, if the release of the target is MinIO 2025-04-03"
	if err == nil || iam.AsError(err).Remedy != iam.RemedyAcceptWider || !strings.Contains(err.Error(), gain) {
		t.Errorf("the error is %v", err)
	}
	must(plan.Sync(t.Context(), from.Client, mover, plan.CopyOptions{AcceptWider: true}))(t)
	isServed := to.statusOf("amy", "PUT", "locked/y", "X-Amz-Object-Lock-Legal-Hold", "ON") == http.StatusOK
	if isServed != must(to.Server(t.Context()))(t).SkipsLegalHold() {
		t.Errorf("whether the upload that the copy stops for is served: %t", isServed)
	}
	for caller, mayGain := range map[*client.Client]bool{to.Client: isServed, mover: true} {
		report := must(plan.Diff(t.Context(), from.Client, caller, plan.DiffOptions{}))(t)
		setsHold := func(change plan.AccessChange) bool { return strings.Contains(change.When, "legal hold") }
		if slices.ContainsFunc(report.Access, setsHold) != mayGain {
			t.Errorf("a diff gives %+v", report.Access)
		}
	}
}

func TestNoRunReleasesAHoldMadeByHandOnRealServers(t *testing.T) {
	for kind, start := range realServers() {
		t.Run(kind, func(t *testing.T) { testNoRunReleasesAHoldMadeByHand(t, start) })
	}
}

func TestOnboardKnowsItsGrantsAfterTwoMoves(t *testing.T) {
	start, available := realServers()["rustfs"]
	if !available {
		return
	}
	from, between, to := newRig(t, realServers()["minio"]), newRig(t, bundled), newRig(t, start)
	from.apply(grantedOnMinIO)
	between.syncFrom(from)
	to.syncFrom(between)
	to.onboard(to.application("app.env", "rw:books"))
	if !to.serves(to.savedKey("app.env"), "PUT", "books/x") {
		t.Error("the application may not write")
	}
}

func TestDiffShowsNoTranslationBesideAnotherDifference(t *testing.T) {
	from, to := newRig(t, realServers()["minio"]), newRig(t, bundled)
	from.apply("version: 1\nusers: {amy: {secret: {env: A}, policies: [readwrite]}}")
	altered := iam.NewState()
	altered.Policies["readwrite"] = must(from.Policy(t.Context(), "writeonly"))(t).Document
	succeed(t, from.Writer().Import(t.Context(), altered, false))
	to.syncFrom(from)
	to.apply("version: 1\nusers: {amy: {status: disabled, policies: [readwrite-copied]}}")
	changes := must(plan.Diff(t.Context(), from.Client, to.Client, plan.DiffOptions{}))(t).Changes
	changes = slices.DeleteFunc(changes, func(change plan.Change) bool { return change.Kind != plan.KindUser })
	if len(changes) != 1 || len(changes[0].Fields) != 1 || changes[0].Fields[0].Name != plan.FieldStatus {
		t.Errorf("the users differ in %+v", changes)
	}
}

func TestDiffShowsNoKeyThatACopyHadToRename(t *testing.T) {
	for kind, start := range realServers() {
		from, to := newRig(t, bundled), newRig(t, start)
		from.apply("version: 1\nusers: {amy: {serviceAccounts: {nightly load: }}}")
		to.syncFrom(from)
		if changes := must(plan.Diff(t.Context(), from.Client, to.Client, plan.DiffOptions{}))(t).Changes; len(changes) > 0 {
			t.Errorf("%s differs in %+v", kind, changes)
		}
	}
}
