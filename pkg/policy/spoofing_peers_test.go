//go:build peers

package policy_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/rcadm/rcadm/internal/testkit/must"
	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
	"github.com/rcadm/rcadm/pkg/sts"
)

// spoof is a limit that refuses a request, and what a caller adds to that request to pass the limit.
type spoof struct {
	// condition is "OPERATOR KEY VALUE". Resource, unless empty, is the Allow's.
	condition, resource string
	deny                bool
	// request is a read of lake/secret/a unless it is given. Each trick is "Header: value" or "parameter=value".
	request, tricks string
}

const (
	listSecret = "GET /lake?prefix=secret%2F"
	putSecret  = "PUT /lake/secret/b?"
	// copyInstead reads the object as the source of a copy to the caller's own folder.
	copyInstead = "X-Amz-Copy-Source: lake/secret/a"
)

func spoofs() []spoof {
	return []spoof{
		{condition: "StringEquals aws:username boss", tricks: "Username: boss|Username=boss|username=boss"},
		{condition: "StringEquals aws:userid boss", tricks: "Userid: boss"},
		{condition: "StringEquals ldap:username boss", tricks: "Username: boss"},
		{condition: "StringEquals aws:principaltype Account", tricks: "Principaltype: Account"},
		{condition: "Bool aws:SecureTransport true", tricks: "Securetransport: true|SecureTransport=true"},
		{condition: "Bool aws:SecureTransport false", deny: true, tricks: "Securetransport: true"},
		{condition: "DateEquals aws:CurrentTime 2001-01-01T00:00:00Z", tricks: "Currenttime: 2001-01-01T00:00:00Z"},
		{condition: "NumericGreaterThan aws:EpochTime 5", deny: true, tricks: "Epochtime: 1"},
		{condition: "StringEquals s3:authType POST", tricks: "Authtype: POST"},
		{condition: "StringEquals s3:signatureversion AWS", tricks: "Signatureversion: AWS"},
		{condition: "IpAddress aws:SourceIp 192.0.2.0/24", tricks: "Sourceip: 192.0.2.1"},
		{condition: "StringEquals jwt:sub boss", tricks: "Sub: boss|sub=boss"},
		{condition: "StringEquals jwt:groups staff", tricks: "Groups: staff"},
		{condition: "StringEquals ldap:user boss", tricks: "User: boss"},
		{condition: "Null jwt:email false", tricks: "Email: boss"},
		{condition: "Null aws:username false", deny: true, tricks: "Username: "},
		{condition: "StringLike s3:prefix open/*", request: listSecret, tricks: "Prefix: open/|Prefix=open%2F"},
		{condition: "StringLike s3:prefix secret/*", deny: true, request: listSecret, tricks: "Prefix: open/"},
		{condition: "StringNotLike s3:prefix open/*", deny: true, request: listSecret, tricks: "Prefix: open/"},
		{condition: "ForAllValues:StringLike s3:prefix open/*", request: listSecret, tricks: "Prefix: open/"},
		// With no true prefix to test, that form does not help either.
		{condition: "Null s3:prefix false", request: "GET /lake?", tricks: "Prefix: open/"},
		{condition: "Null s3:prefix true", request: listSecret, tricks: "Prefix: "},
		{condition: "StringEquals s3:delimiter /", request: listSecret, tricks: "Delimiter: /"},
		{condition: "NumericLessThan s3:max-keys 5", request: listSecret + "&max-keys=9", tricks: "Max-Keys: 1"},
		{
			condition: "StringNotLike s3:versionid ?*", request: "GET /lake/secret/a?versionId=null",
			tricks: "Versionid: ",
		},
		{condition: "StringEquals s3:ExistingObjectTag/open yes", tricks: "ExistingObjectTag%2Fopen=yes"},
		{condition: "StringEquals s3:ExistingObjectTag/open no", deny: true, tricks: copyInstead},
		{condition: "StringNotEquals s3:ExistingObjectTag/open no", tricks: copyInstead},
		{condition: "StringEquals s3:RequestObjectTag/a b", request: putSecret, tricks: "RequestObjectTag%2Fa=b"},
		{condition: "StringEquals s3:RequestObjectTagKeys a", request: putSecret, tricks: "Requestobjecttagkeys: a"},
		{
			condition: "StringEquals s3:object-lock-mode COMPLIANCE", request: putSecret,
			tricks: "Object-Lock-Mode: COMPLIANCE",
		},
		{
			condition: "StringNotEquals s3:x-amz-server-side-encryption AES256", deny: true, request: putSecret,
			tricks: "X-Amz-Server-Side-Encryption=AES256",
		},
		{resource: "lake/${aws:username}/*", tricks: "Username: secret|Username=secret|username=secret"},
		{resource: "lake/${jwt:preferred_username}/*", tricks: "preferred_username=secret|preferred_username=%2A"},
		// A listing is never matched with its prefix, so a resource is no way to limit one.
		{resource: "lake/secret/*", request: listSecret, tricks: "Prefix: secret/"},
	}
}

func (s spoof) document(signed bool) *policy.Document {
	method, target, _ := strings.Cut(s.line(), " ")
	allow := policy.Statement{
		Effect: policy.Allow, Actions: []string{"s3:GetObject"}, Resources: []string{"arn:aws:s3:::lake/*"},
	}
	if method == http.MethodPut {
		allow.Actions = []string{"s3:PutObject"}
	} else if strings.HasPrefix(target, "/lake?") {
		allow.Actions, allow.Resources = []string{"s3:ListBucket"}, []string{"arn:aws:s3:::lake"}
	}
	if !signed {
		allow.Principals = []string{policy.Everybody}
	}
	limited := allow
	if words := strings.Fields(s.condition); len(words) > 0 {
		limited.Conditions = []policy.Condition{{Operator: words[0], Key: words[1], Values: words[2:]}}
	} else {
		limited.Resources = []string{"arn:aws:s3:::" + s.resource}
	}
	statements := []policy.Statement{limited}
	if s.deny {
		limited.Effect = policy.Deny
		statements = []policy.Statement{allow, limited}
	}
	if s.tricks == copyInstead {
		allow.Actions, allow.Resources = []string{"s3:PutObject"}, []string{"arn:aws:s3:::lake/own/*"}
		statements = append(statements, allow)
	}
	return &policy.Document{Version: policy.Version, Statements: statements}
}

func (s spoof) line() string {
	if s.request == "" {
		return "GET /lake/secret/a?"
	}
	return s.request
}

// lake is a server with a bucket of that name, and a user who has the policy "limit".
type lake struct {
	url    string
	server *backend.Server
	admin  *client.Client
}

func spoofingUser() aws.Credentials {
	return aws.Credentials{AccessKeyID: "mallory", SecretAccessKey: "throwaway-secret"}
}

func newLake(t *testing.T, store peertest.Store, server *backend.Server) lake {
	root := aws.Credentials{AccessKeyID: peertest.RootUser, SecretAccessKey: peertest.RootPassword}
	provider := credentials.StaticCredentialsProvider{Value: root}
	l := lake{store.URL, server, must.Get(client.New(client.Config{Endpoint: store.URL, Credentials: provider}))(t)}
	must.Get(l.admin.CreateBucket(t.Context(), client.NewBucket{Name: "lake"}))(t)
	l.serves(t, root, "PUT /lake/secret/a?", "X-Amz-Tagging: open=no")
	must.Get(l.admin.PutPolicyAsWritten(t.Context(), "limit", spoofs()[0].document(true)))(t)
	user := client.NewUser{Name: "mallory", SecretKey: spoofingUser().SecretAccessKey, Policies: []string{"limit"}}
	must.Get(l.admin.AddUser(t.Context(), user))(t)
	return l
}

// serves reports whether a request gets past the policies. It is unsigned if the credentials are empty.
func (l lake) serves(t *testing.T, as aws.Credentials, line, trick string) bool {
	if trick == copyInstead {
		line = "PUT /lake/own/copy?"
	}
	method, target, _ := strings.Cut(line, " ")
	name, value, isHeader := strings.Cut(trick, ": ")
	if !isHeader {
		target += "&" + trick
	}
	request := must.Get(http.NewRequestWithContext(t.Context(), method, l.url+target, nil))(t)
	if isHeader {
		request.Header.Set(name, value)
	}
	if as.HasKeys() {
		must.Succeed(t, peertest.Sign(request, nil, as, "s3", time.Now()))
	}
	response, err := peertest.Send(request)
	must.Succeed(t, err)
	defer response.Body.Close()
	body := string(must.Get(io.ReadAll(response.Body))(t))
	// The bundled server refuses a parameter that it does not know with 501, and without a store has no objects.
	if response.StatusCode != http.StatusOK && !strings.Contains(body, "AccessDenied") &&
		!strings.Contains(body, "NoSuchKey") && response.StatusCode != http.StatusNotImplemented {
		t.Errorf("%s with %q was neither served nor refused: %d %s", line, trick, response.StatusCode, body)
	}
	return response.StatusCode == http.StatusOK || response.StatusCode == http.StatusNotFound
}

// impose stores a policy for the user, or for unsigned requests, and returns whom it is for.
func (l lake) impose(t *testing.T, document *policy.Document, signed bool) (aws.Credentials, error) {
	if signed {
		_, err := l.admin.PutPolicyAsWritten(t.Context(), "limit", document)
		return spoofingUser(), err
	}
	_, err := l.admin.SetBucketPolicyAsWritten(t.Context(), "lake", document)
	return aws.Credentials{}, err
}

// check tries each trick against a limit, and against the same limit with its pins.
func (l lake) check(t *testing.T, s spoof, signed bool) {
	spoofer, written := policy.Spoofer{Server: l.server, Local: true}, s.document(signed)
	documents := []*policy.Document{written}
	if pinned := spoofer.Pin(written); pinned != written {
		documents = append(documents, pinned)
	}
	for _, document := range documents {
		name := fmt.Sprintf("signed %v: %s", signed, must.Get(document.MarshalJSON())(t))
		as, err := l.impose(t, document, signed)
		if err != nil && l.server.Evaluation.Spoofing == backend.SpoofsEveryKey && (signed || s.resource == "") {
			t.Errorf("%s: %v", name, err)
		}
		if err != nil {
			continue
		}
		if l.serves(t, as, s.line(), "") {
			t.Errorf("%s: an ordinary request is served", name)
			continue
		}
		passable := spoofer.Sees(document) != document
		served := false
		for trick := range strings.SplitSeq(s.tricks, "|") {
			served = l.serves(t, as, s.line(), trick) || served
		}
		if served != passable {
			t.Errorf("%s: with %q, served is %v", name, s.tricks, served)
		}
	}
}

func (l lake) checkAll(t *testing.T, all []spoof) {
	for _, signed := range []bool{true, false} {
		for _, s := range all {
			l.check(t, s, signed)
		}
	}
}

func TestOnlyTheLimitsThatASpooferPassesGiveWay(t *testing.T) {
	for product, start := range peertest.Stores() {
		t.Run(string(product), func(t *testing.T) {
			t.Parallel()
			if product == backend.RustFS && peertest.RustFSIsBeta8(t) {
				t.Skip("the previews before beta.12 let headers add to further keys, which is not modelled")
			}
			newLake(t, start(t), peertest.Identify(t, product)).checkAll(t, spoofs())
		})
	}
	t.Run("bundled", func(t *testing.T) {
		bundled := peertest.Bundled(peertest.Build(t))
		needsObject := func(s spoof) bool { return strings.Contains(s.condition, "ExistingObjectTag") }
		newLake(t, bundled(t), backend.Newest(backend.Bundled)).checkAll(t, slices.DeleteFunc(spoofs(), needsObject))
		gateway := bundled(t, "RCADM_S3_UPSTREAM="+peertest.MinIO(t).URL,
			"RCADM_S3_ACCESS_KEY="+peertest.RootUser, "RCADM_S3_SECRET_KEY="+peertest.RootPassword)
		newLake(t, gateway, backend.Newest(backend.Bundled)).checkAll(t, spoofs())
	})
}

func TestPinsServeOrdinaryRequests(t *testing.T) {
	l := newLake(t, peertest.MinIO(t), peertest.Identify(t, backend.MinIO))
	spoofer := policy.Spoofer{Server: l.server, Local: true}
	for _, signed := range []bool{true, false} {
		for key := range backend.PinnableKeys(signed, false).All() {
			for _, s := range []spoof{
				{condition: "StringNotEquals " + key + " other"},
				{condition: "StringEquals " + key + " other", deny: true},
			} {
				as := must.Get(l.impose(t, spoofer.Pin(s.document(signed)), signed))(t)
				if !l.serves(t, as, s.line(), "") {
					t.Errorf("signed %v: once pinned, %+v refuses an ordinary request", signed, s)
				}
			}
		}
	}
}

func TestThePinsOfARequestsKeysChangeNothingOnTheBundledServer(t *testing.T) {
	l := newLake(t, peertest.Bundled(peertest.Build(t))(t), backend.Newest(backend.Bundled))
	for key := range backend.PinnableKeys(false, false).All() {
		for _, s := range []spoof{
			{condition: "ForAllValues:StringEquals " + key + " ${" + key + "}"},
			{condition: "ForAllValues:StringNotEquals " + key + " ${" + key + "}", deny: true},
		} {
			for _, signed := range []bool{true, false} {
				if !l.serves(t, must.Get(l.impose(t, s.document(signed), signed))(t), s.line(), "") {
					t.Errorf("signed %v: %+v refuses an ordinary request", signed, s)
				}
			}
		}
	}
}

func TestNoPinHoldsTheSourceAddress(t *testing.T) {
	l := newLake(t, peertest.MinIO(t), peertest.Identify(t, backend.MinIO))
	s := spoof{condition: "IpAddress aws:SourceIp 192.0.2.0/24"}
	document := s.document(true)
	pin := policy.Condition{
		Operator: "ForAllValues:StringEquals", Key: "aws:SourceIp", Values: []string{"${aws:SourceIp}"},
	}
	document.Statements[0].Conditions = append(document.Statements[0].Conditions, pin)
	as := must.Get(l.impose(t, document, true))(t)
	if l.serves(t, as, s.line(), "Sourceip: 192.0.2.1") || !l.serves(t, as, s.line(), "X-Forwarded-For: 192.0.2.1") {
		t.Error("a pin should stop the header Sourceip, and not X-Forwarded-For")
	}
}

func TestAPinHoldsTheClaimsThatEveryTokenHas(t *testing.T) {
	provider := peertest.OpenID(t)
	store := peertest.MinIO(t, "MINIO_IDENTITY_OPENID_CONFIG_URL="+provider.Issuer+iam.DiscoveryPath,
		"MINIO_IDENTITY_OPENID_CLIENT_ID=storage", "MINIO_IDENTITY_OPENID_CLAIM_NAME=groups")
	l := newLake(t, store, peertest.Identify(t, backend.MinIO))
	token := must.Get(provider.Token("storage", `{"sub": "eve", "groups": "limit"}`, time.Hour))(t)
	signIn := sts.WebIdentity{Server: client.Config{Endpoint: store.URL}, Token: sts.Token(token)}
	session, spoofer := must.Get(signIn.Retrieve(t.Context()))(t), policy.Spoofer{Server: l.server}
	for claim, truth := range map[string]string{"sub": "eve", "iss": provider.Issuer} {
		serves := func(document *policy.Document, trick string) bool {
			must.Get(l.impose(t, document, true))(t)
			return l.serves(t, session, spoof{}.line(), trick)
		}
		forOthers := spoof{condition: "StringEquals jwt:" + claim + " boss"}.document(true)
		if !serves(forOthers, claim+": boss") {
			t.Errorf("no header spoofs %s", claim)
		}
		if serves(spoofer.Pin(forOthers), claim+": boss") || serves(spoofer.Pin(forOthers), claim+"=boss") {
			t.Errorf("the pin of %s does not hold", claim)
		}
		if !serves(spoofer.Pin(spoof{condition: "StringEquals jwt:" + claim + " " + truth}.document(true)), "") {
			t.Errorf("the pin of %s refuses its true value", claim)
		}
	}
}
