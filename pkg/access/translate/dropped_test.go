package translate

import (
	"strings"
	"testing"
	"time"

	"github.com/rcadm/rcadm/internal/testkit/must"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/grant"
	"github.com/rcadm/rcadm/pkg/policy"
)

func documentWith(tb testing.TB, statements ...string) *policy.Document {
	return must.Get(policy.Parse([]byte(`{"Statement": [` + strings.Join(statements, ",") + `]}`)))(tb)
}

const (
	allowBooks  = `{"Effect": "Allow", "Action": "s3:*", "Resource": "arn:aws:s3:::books/*"}`
	allowMaps   = `{"Effect": "Allow", "Action": "s3:*", "Resource": "arn:aws:s3:::maps/*"}`
	denyRare    = `{"Effect": "Deny", "Action": "s3:DeleteObject", "Resource": "arn:aws:s3:::books/rare/*"}`
	uploadBooks = `{"Effect": "Allow", "Action": "s3:PutObject", "Resource": "arn:aws:s3:::books/*"}`
	denyAll     = `{"Effect": "Deny", "Action": "s3:*", "Resource": "arn:aws:s3:::maps/*"}`
	locateBooks = `{"Effect": "Allow", "Action": "s3:GetBucketLocation", "Resource": "arn:aws:s3:::books"}`
	deleteBooks = `{"Effect": "Allow", "Action": "s3:DeleteObject", "Resource": "arn:aws:s3:::books/*"}`
)

func inFolder(statement string) string { return strings.Replace(statement, "books/", "books/tmp/", 1) }

func TestAnEditedOriginalStillUndoesItsTranslation(t *testing.T) {
	minio, rustfs := backend.Newest(backend.MinIO), backend.Newest(backend.RustFS)
	for _, c := range []struct {
		name             string
		from, to         *backend.Server
		original, stated []string
		widens           bool
	}{
		{"the original", minio, rustfs, []string{allowBooks, denyRare}, []string{allowBooks, denyRare}, true},
		{"a further Allow", minio, rustfs, []string{allowBooks, denyRare}, []string{allowBooks, allowMaps, denyRare}, true},
		{"the Deny is lifted", minio, rustfs, []string{allowBooks, denyRare}, []string{allowBooks}, false},
		{"a resource", minio, rustfs, []string{allowBooks, denyAll}, []string{allowBooks, allowMaps, denyAll}, true},
		{"a guard", rustfs, minio, []string{deleteBooks}, []string{deleteBooks, uploadBooks}, true},
		{"a narrower resource", rustfs, minio, []string{deleteBooks}, []string{inFolder(deleteBooks)}, true},
		{"another folder", minio, rustfs, []string{allowBooks, denyRare}, []string{allowBooks, inFolder(denyRare)}, true},
		{"nothing is left to guard", rustfs, minio, []string{deleteBooks}, []string{locateBooks}, false},
	} {
		stored := must.Get(Policy(documentWith(t, c.original...), c.from, c.to, time.Time{}))(t).Document
		for _, server := range []*backend.Server{c.to, backend.Unversioned(c.to.Product)} {
			widens := NewRecognizer(server).WidensByUndoing(KindPolicy, "", stored, documentWith(t, c.stated...), time.Time{})
			if widens != c.widens {
				t.Errorf("%s, on %s: widens is %v, want %v", c.name, server, widens, c.widens)
			}
		}
	}
}

func TestEditingWhatNoCopyWroteUndoesNothing(t *testing.T) {
	both := `{"Effect": "Allow", "Action": ["s3:PutObject", "s3:GetObject"], "Resource": "arn:aws:s3:::books/*"}`
	stored, stated := documentWith(t, uploadBooks, allowMaps, denyRare), documentWith(t, both, denyRare)
	for _, server := range backend.ForUnknownProduct() {
		if NewRecognizer(server).WidensByUndoing(KindPolicy, "", stored, stated, time.Time{}) {
			t.Errorf("on %s, an everyday edit passes for the undoing of a translation", server)
		}
	}
}

func TestAFileMayReplaceGrants(t *testing.T) {
	grants := []grant.Grant{must.Get(grant.Parse("rw:books"))(t)}
	read := `{"Effect": "Allow", "Action": ["s3:GetObject", "s3:DeleteObject"], "Resource": "arn:aws:s3:::books/*"}`
	public := documentWith(t, read)
	public.Statements[0].Principals = []string{policy.Everybody}
	for _, product := range backend.Products() {
		server := backend.Unversioned(product)
		for kind, pair := range map[Kind][2]*policy.Document{
			KindPolicy: {grant.Policy(server, grants), documentWith(t, read)},
			KindKey:    {grant.Narrowing(server, grants), documentWith(t, read)},
			KindBucket: {must.Get(grant.WithAnonymous(server, nil, grants))(t), public},
		} {
			if NewRecognizer(server).WidensByUndoing(kind, "books", pair[0], pair[1], time.Time{}) {
				t.Errorf("on %s, the grants of a %s pass for a translation", server, kind)
			}
		}
	}
}

func BenchmarkWidensByUndoing(b *testing.B) {
	stored, stated := documentWith(b, allowBooks, denyRare), documentWith(b, allowMaps, denyRare)
	for _, server := range backend.ForUnknownProduct() {
		b.Run(string(server.Product), func(b *testing.B) {
			for b.Loop() {
				NewRecognizer(backend.Unversioned(server.Product)).WidensByUndoing(KindPolicy, "", stored, stated, time.Time{})
			}
		})
	}
}
