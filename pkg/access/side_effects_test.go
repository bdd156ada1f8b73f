package access_test

import (
	"strings"
	"testing"

	"github.com/rcadm/rcadm/internal/testkit/must"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

func TestAnswersNameACallThatHasTheSameEffect(t *testing.T) {
	for _, c := range []struct {
		product                backend.Product
		action, resource, note string
		noted                  bool
	}{
		{backend.MinIO, "s3:PutBucketVersioning", "s3://ledger", "s3:CreateBucket", true},
		{backend.MinIO, "s3:PutBucketVersioning", "s3://other", "s3:CreateBucket", false},
		{backend.RustFS, "s3:PutBucketVersioning", "s3://ledger", "s3:CreateBucket", false},
		{backend.MinIO, "s3:DeleteObjectVersion", "s3://ledger/a", "s3:PutObject", true},
		{backend.Bundled, "s3:DeleteObjectVersion", "s3://ledger/a", "s3:PutObject", false},
		{backend.MinIO, "s3:PutBucketPolicy", "s3://other", "admin:ImportBucketMetadata", true},
		{backend.RustFS, "s3:PutBucketPolicy", "s3://other", "admin:ImportBucketMetadata", true},
		{backend.Bundled, "s3:PutBucketPolicy", "s3://other", "admin:ImportBucketMetadata", false},
	} {
		snapshot := newSnapshot()
		snapshot.Server = backend.Newest(c.product)
		snapshot.State.Policies["p"] = rules(
			"Allow CreateBucket ledger; Allow PutObject ledger/*; Allow admin:ImportBucketMetadata -")
		snapshot.State.Users["ann"] = iam.User{Name: "ann", Status: iam.Enabled, Policies: []string{"p"}}
		question := access.Question{Action: c.action, Resource: c.resource}
		roster := must.Get(snapshot.WhoCan(question))(t)
		answer := must.Get(snapshot.CanI(must.Get(snapshot.Find("ann"))(t), question))(t)
		for _, notes := range [][]string{roster.Notes, answer.Notes} {
			if strings.Contains(strings.Join(notes, " "), c.note) != c.noted {
				t.Errorf("%s of %s on %s: the notes are %q", c.action, c.resource, c.product, notes)
			}
		}
	}
}

func TestAnObjectsTagsCountOnlyInTheCallsThatReadThem(t *testing.T) {
	const stored, sent = "s3:ExistingObjectTag/hold", "s3:RequestObjectTag/hold"
	for _, c := range []struct {
		product backend.Product
		action  string
		sent    []string
		want    access.Verdict
	}{
		{backend.MinIO, "s3:GetObject", nil, access.Denied},
		{backend.MinIO, "s3:DeleteObject", nil, access.Allowed},
		{backend.MinIO, "s3:PutObjectTagging", []string{"no"}, access.Allowed},
		{backend.MinIO, "s3:PutObjectTagging", []string{"yes"}, access.Denied},
		{backend.Bundled, "s3:DeleteObject", nil, access.Denied},
	} {
		snapshot := newSnapshot()
		snapshot.Server = backend.Newest(c.product)
		snapshot.State.Policies["p"] = rules("Allow * a/*; Deny * a/* StringEquals|" + stored + "|yes")
		snapshot.State.Users["ann"] = iam.User{Name: "ann", Status: iam.Enabled, Policies: []string{"p"}}
		context := map[string][]string{stored: {"yes"}, sent: c.sent}
		question := access.Question{Action: c.action, Resource: "s3://a/b", Context: context}
		if got := must.Get(snapshot.CanI(must.Get(snapshot.Find("ann"))(t), question))(t); got.Verdict != c.want {
			t.Errorf("%s with the tags %q on %s: %s", c.action, c.sent, c.product, got.Summary())
		}
	}
}

func TestAWriterOfOneFolderIsNamedWhereAnArchiveTakesItFurther(t *testing.T) {
	oldest := backend.Releases(backend.MinIO)[0]
	for server, noted := range map[*backend.Server]bool{
		oldest: true, backend.Unversioned(backend.MinIO): true, backend.Newest(backend.MinIO): false,
	} {
		snapshot := newSnapshot()
		snapshot.Server = server
		snapshot.State.Policies["p"] = rules("Allow PutObject ledger/in/*")
		snapshot.State.Users["ann"] = iam.User{Name: "ann", Status: iam.Enabled, Policies: []string{"p"}}
		question := access.Question{Action: "s3:PutObject", Resource: "s3://ledger/pay/a"}
		roster := must.Get(snapshot.WhoCan(question))(t)
		answer := must.Get(snapshot.CanI(must.Get(snapshot.Find("ann"))(t), question))(t)
		for _, notes := range [][]string{roster.Notes, answer.Notes} {
			if strings.Contains(strings.Join(notes, " "), "archive") != noted {
				t.Errorf("on %s the notes are %q", server.ReleaseTitle(), notes)
			}
		}
	}
}
