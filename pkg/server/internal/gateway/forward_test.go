package gateway_test

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/rcadm/rcadm/pkg/server"
	"github.com/rcadm/rcadm/pkg/server/internal/sigv4"
)

func (s signer) presign(line string) *http.Request {
	method, target, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, s.url+target+"&X-Amz-Expires=60", nil)
	must(s.tb, err)
	keys := aws.Credentials{AccessKeyID: s.accessKey, SecretAccessKey: s.secret}
	signed, _, err := v4.NewSigner().PresignHTTP(s.tb.Context(), keys, request, sigv4.UnsignedPayload,
		"s3", "us-east-1", time.Now())
	must(s.tb, err)
	request.URL, err = url.Parse(signed)
	must(s.tb, err)
	return request
}

func TestEvenRootCannotSendWhatIsNotListed(t *testing.T) {
	upstream := newRecorder(t, nil)
	root := newRig(t, upstream.upstream).root
	for _, line := range []string{
		"GET /bucket?cors", "PUT /bucket?acl", "PUT /bucket?lifecycle", "PUT /bucket?replication",
		"GET /bucket?events=s3:ObjectCreated",
		"PUT /bucket/key?acl", "PUT /bucket/key?retention", "POST /bucket/key?select", "POST /bucket/key?restore",
		"GET /bucket/key?lambdaArn=a",
		"POST /bucket", "PATCH /bucket/key", "OPTIONS /bucket/key", "PUT /", "GET /?events=a",
		"GET /bucket/key?tagging&uploadId=1", "PUT /bucket/key?versionId=1",
		"PUT /bucket/key?partNumber=1", "GET /bucket/key?=",
		"PUT /bucket/key?x-amz-acl=public-read", "GET /bucket?Action=AssumeRole",
	} {
		if got := root.expect(501, line, ""); got.code != "NotImplemented" {
			t.Errorf("%s: %s", line, got.body)
		}
	}
	for _, line := range []string{
		"GET /bucket?prefix=a/../b/",
		"GET /minio/v2/metrics/cluster", "GET /minio/kms/v1/key/list",
		"PUT /rustfs/rpc/put_file_stream", "GET /rustfs/console/",
		"GET /iceberg/v1/config", "GET /iceberg//v1", "GET /profile/cpu", "GET /health/ready",
		"GET /bucket/../minio/admin/v3/list-users", "GET /bucket/%2E%2E/other/key", "GET /bucket/a/./b",
		"GET /bucket/a%5C..%5Cb", "DELETE /bucket//",
	} {
		if got := root.expect(403, line, ""); got.code != "AccessDenied" {
			t.Errorf("%s: %s", line, got.body)
		}
	}
	for _, line := range []string{
		"GET //minio/admin/v3/list-users", "GET /../key", "GET /.minio.sys/config/config.json",
		"GET /_iceberg/v1/config", "GET /Bucket/key",
		"GET /bucket/%FF", "GET /bucket/a%00b", "GET /bucket/" + strings.Repeat("k", 1025),
		"GET /bucket?prefix=a&prefix=b", "GET /bucket?max-keys=-1",
		"DELETE /bucket/key?uploadId=", "PUT /bucket/key?uploadId=1",
	} {
		root.expect(400, line, "")
	}
	for _, header := range []string{
		"X-Amz-Acl: public-read", "X-Amz-Grant-Read: id=a", "X-Amz-Object-Annotation-Directive: COPY",
		"X-Amz-Website-Redirect-Location: /a", "X-Amz-Replication-Status: REPLICA",
		"X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id: a", "X-Amz-Write-Offset-Bytes: 1",
		"X-Amz-Meta-Snowball-Auto-Extract: true",
		"X-Amz-Meta-X-Amz-Object-Lock-Mode: COMPLIANCE",
		"X-Minio-Force-Delete: true", "X-Minio-Source-Mtime: 1", "X-Rustfs-Force-Delete: true",
		"X-Amz-Copy-Source: /minio/key", "X-Amz-Copy-Source: bucket/a/%2E%2E/key",
	} {
		root.expect(403, "PUT /bucket/key", "", header)
	}
	sources := []string{
		"", "bucket", "bucket/key?acl", "bucket/key?versionId=1&versionId=2",
		"bucket/%zz", "//bucket/key", "arn:aws:s3:::bucket/key",
	}
	for _, source := range sources {
		root.expect(400, "PUT /bucket/key", "", "X-Amz-Copy-Source: "+source)
	}
	root.expect(403, "PUT /bucket", "<CreateBucketConfiguration><Tags/></CreateBucketConfiguration>")
	if got := send(t, root.presign("PUT /bucket/key?x-amz-grant-read=a")); got.status != 403 {
		t.Error("a hoisted header:", got.body)
	}
	if seen := upstream.take(); len(seen) > 0 {
		t.Errorf("the upstream got %v", seen)
	}
}

func TestOnlyTheCallIsForwarded(t *testing.T) {
	upstream := newRecorder(t, nil)
	user := newRig(t, upstream.upstream).user(allow("*", "*"))
	user.expect(200, "PUT /bucket/key?x-id=PutObject", "content", "Cookie: a", "X-Forwarded-For: 192.0.2.1",
		"X-Amz-Meta-Note: kept", "Content-Encoding: aws-chunked, gzip", "Range: bytes=0-1",
		"X-Http-Method-Override: DELETE")
	send(t, user.presign("PUT /bucket/key?x-amz-meta-note=kept"))
	seen := upstream.take()
	for i, want := range []string{
		"Authorization Content-Encoding Content-Length User-Agent X-Amz-Content-Sha256 X-Amz-Date X-Amz-Meta-Note",
		"Authorization Content-Length User-Agent X-Amz-Content-Sha256 X-Amz-Date X-Amz-Meta-Note",
	} {
		got := seen[i]
		names := strings.Join(slices.Sorted(maps.Keys(got.header)), " ")
		signedAnew := strings.Contains(got.header.Get("Authorization"), "Credential=upstream-key/")
		if got.line != "PUT /bucket/key" || names != want || !signedAnew {
			t.Errorf("the upstream got %v", got)
		}
	}
	if coding := seen[0].header.Get("Content-Encoding"); coding != "gzip" {
		t.Errorf("the encoding is %q", coding)
	}
}

func FuzzWhatIsForwardedIsWhatWasAuthorized(f *testing.F) {
	for _, key := range []string{
		"open/a b+c%2F?#&=;é", "open//a", "/open/a", "open/../closed/a", "open/%2e%2e/closed",
		"open/closed/a", "open//closed/a", "open/.../.a", "open/a\r\n<&>",
	} {
		f.Add(key)
	}
	upstream := newRecorder(f, nil)
	user := newRig(f, upstream.upstream).user(allow("*", "bucket/open/*"), deny("*", "bucket/open/closed/*"))
	f.Fuzz(func(t *testing.T, key string) {
		user.tb = t
		escaped := sigv4.EscapePath("/bucket/" + key)
		user.do("DELETE "+escaped, "")
		user.do("PUT /bucket/open/copy?uploadId=1&partNumber=1", "", "X-Amz-Copy-Source: "+escaped)
		for _, got := range upstream.take() {
			named := got.path
			if source := got.header.Get("X-Amz-Copy-Source"); source != "" {
				named, _ = url.PathUnescape(source)
			}
			cleaned := path.Clean(named)
			if named != "/bucket/"+key || !strings.HasPrefix(cleaned+"/", "/bucket/open/") ||
				strings.HasPrefix(cleaned, "/bucket/open/closed/") {
				t.Errorf("%q went on as %q", key, named)
			}
		}
	})
}

func TestMultiDeleteGoesKeyByKey(t *testing.T) {
	upstream := newRecorder(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<DeleteResult><Deleted><Key>open/a&amp;b</Key></Deleted></DeleteResult>`)
	})
	user := newRig(t, upstream.upstream).user(allow("DeleteObject", "bucket/open/*"))
	got := user.expect(200, "POST /bucket?delete", `<Delete>
		<Object><Key>closed/hidden</Key><Key><![CDATA[open/a&b]]></Key></Object>
		<Object><Key>closed/a</Key></Object><Object><Key>open/../closed/b</Key></Object><Object/>
		<Object><Key>open/c</Key><VersionId>1</VersionId></Object></Delete>`)
	if strings.Count(got.body, "<Error>") != 4 || strings.Count(got.body, "<Code>AccessDenied") != 3 ||
		!strings.Contains(got.body, "<Deleted><Key>open/a&amp;b<") {
		t.Error(got.body)
	}
	seen := upstream.take()
	if !strings.HasSuffix(seen[0].body, `"><Object><Key>open/a&amp;b</Key></Object><Quiet>false</Quiet></Delete>`) {
		t.Error(seen[0].body)
	}

	const one = "<Object><Key>open/a</Key></Object>"
	user.expect(200, "POST /bucket?delete", "<Delete>"+strings.Repeat(one, 1000)+"</Delete>")
	upstream.take()
	for _, body := range []string{
		"", "<Delete>" + one, "<Other>" + one + "</Other>", "<Delete>" + strings.Repeat(one, 1001) + "</Delete>",
		"<Delete>" + one + strings.Repeat("<a/>", 20000) + "</Delete>",
	} {
		user.expect(400, "POST /bucket?delete", body)
	}
	user.expect(400, "POST /bucket?delete", "<Delete>"+one+"</Delete>", "Content-Md5: 1B2M2Y8AsgTpgAmY7PhCfg==")
	user.expect(400, "POST /bucket?delete", "<Delete>"+one+"</Delete>", "X-Amz-Checksum-Crc32: AAAAAA==")
	if seen := upstream.take(); len(seen) > 0 {
		t.Errorf("the upstream got %v", seen)
	}
}

type badUpload struct {
	code, body string
	headers    []string
}

// badUploads are each wrong in a way that shows only at the end.
func badUploads() (uploads []badUpload) {
	for _, size := range []int{0, 1, 256 << 10, 3 << 20} {
		content := strings.Repeat("x", size)
		framed := fmt.Sprintf("%x\r\n%s\r\n0\r\nx-amz-checksum-crc32:AAAAAQ==\r\n\r\n", size, content)
		chunks := strings.TrimPrefix(framed, "0\r\n\r\n")
		uploads = append(uploads, []badUpload{
			{"XAmzContentSHA256Mismatch", content, []string{"X-Amz-Content-Sha256: " + strings.Repeat("0", 64)}},
			{"BadDigest", content, []string{
				"X-Amz-Content-Sha256: UNSIGNED-PAYLOAD", "X-Amz-Checksum-Crc32c: AAAAAQ==",
			}},
			{"BadDigest", content, []string{"Content-Md5: AAAAAAAAAAAAAAAAAAAAAA=="}},
			{"BadDigest", chunks, []string{
				"X-Amz-Content-Sha256: " + sigv4.UnsignedChunksWithTrailer,
				"X-Amz-Trailer: x-amz-checksum-crc32", fmt.Sprint("X-Amz-Decoded-Content-Length: ", size),
			}},
		}...)
	}
	return uploads
}

func TestABadBodyNeverArrivesWhole(t *testing.T) {
	upstream := newRecorder(t, nil)
	root := newRig(t, upstream.upstream).root
	for _, upload := range badUploads() {
		if got := root.expect(400, "PUT /bucket/key", upload.body, upload.headers...); got.code != upload.code {
			t.Errorf("%d bytes with %v: %s", len(upload.body), upload.headers, got.body)
		}
	}
	if seen := upstream.take(); len(seen) > 0 {
		t.Errorf("the upstream got %d whole bodies", len(seen))
	}
}

func TestAPresignedChecksumBindsUnlessItIsAPlaceholder(t *testing.T) {
	root := newRig(t, newRecorder(t, nil).upstream).root
	for checksum, want := range map[string]int{"NhCmhg%3D%3D": 200, "AAAAAQ%3D%3D": 400, "AAAAAA%3D%3D": 200} {
		request := root.presign("PUT /bucket/key?x-amz-sdk-checksum-algorithm=CRC32&x-amz-checksum-crc32=" + checksum)
		request.Body, request.ContentLength = io.NopCloser(strings.NewReader("hello")), 5
		if got := send(t, request); got.status != want {
			t.Errorf("%s: got %d, want %d", checksum, got.status, want)
		}
	}
}

func TestTheUpstreamsTroublesAreNotTheClients(t *testing.T) {
	upstream := newRecorder(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/bucket/moved":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		case "/bucket/refused":
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, "<Error><Code>InvalidAccessKeyId</Code><AWSAccessKeyId>upstream-key</AWSAccessKeyId></Error>")
		case "/bucket/cut":
			fmt.Fprint(w, "the first half")
			_ = http.NewResponseController(w).Flush()
			fallthrough
		default:
			panic(http.ErrAbortHandler)
		}
	})
	root := newRig(t, upstream.upstream).root
	for _, key := range []string{"moved", "refused", "dropped"} {
		got := root.expect(502, "GET /bucket/"+key, "")
		if strings.Contains(got.body, "upstream-key") || strings.Contains(got.body, "127.0.0.1") {
			t.Error(got.body)
		}
	}
	response, err := http.DefaultClient.Do(root.request("GET /bucket/cut", ""))
	must(t, err)
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("half an object passed for a whole one: %q, %v", body, err)
	}
}

func TestAGatewayIsNoUpstream(t *testing.T) {
	inner := newRig(t, newRecorder(t, nil).upstream).root
	innerKey := server.Credentials{AccessKey: inner.accessKey, SecretKey: inner.secret}
	outer := newRig(t, &server.Upstream{URL: inner.url, Credentials: innerKey}).root
	outer.expect(http.StatusLoopDetected, "GET /bucket/key", "")
}

// trickle yields one byte after each pause.
type trickle struct {
	left  int
	pause time.Duration
}

func (r *trickle) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	time.Sleep(r.pause)
	r.left--
	return copy(p, "x"), nil
}

func TestATransferMayBeSlowButMayNotStall(t *testing.T) {
	const requestTimeout = 300 * time.Millisecond
	upstream := newRecorder(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			fmt.Fprint(w, xml.Header, " ")
			_ = http.NewResponseController(w).Flush()
		}
		time.Sleep(5 * requestTimeout)
		fmt.Fprint(w, "<Result><Location>http://", r.Host, "/bucket/key</Location></Result>")
	})
	root := newRig(t, upstream.upstream, func(c *server.Config) { c.RequestTimeout = requestTimeout }).root
	upload := func(body io.Reader) *http.Request {
		request := root.request("PUT /bucket/key", "xxxxx")
		request.Body = io.NopCloser(body)
		return request
	}
	stalled, resume := io.Pipe()
	t.Cleanup(func() { resume.Close() })
	for name, c := range map[string]struct {
		request *http.Request
		want    string
	}{
		"a slow download": {root.request("GET /bucket/key", ""), "<Result>"},
		"a slow upload":   {upload(&trickle{5, requestTimeout}), "<Result>"},
		"a slow completion": {root.request("POST /bucket/key?uploadId=1", "<Parts/>"),
			" <Result><Location>" + root.url + "/bucket/key</Location></Result>"},
		"a stalled upload": {upload(io.MultiReader(strings.NewReader("x"), stalled)), "IncompleteBody"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := send(t, c.request); !strings.Contains(got.body, c.want) {
				t.Errorf("got %d: %s", got.status, got.body)
			}
		})
	}
}
