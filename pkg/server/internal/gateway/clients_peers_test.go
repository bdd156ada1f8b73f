//go:build peers

package gateway_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/pkg/server"
)

// shell runs a stock client in a folder that holds the files small, empty and big.
type shell struct {
	t           *testing.T
	folder      string
	environment []string
}

func newShell(t *testing.T, bigSize int, settings ...string) shell {
	s := shell{t, t.TempDir(), append(peertest.Environment(t), settings...)}
	for name, content := range map[string][]byte{"small": []byte("hello"), "empty": nil, "big": noise(bigSize)} {
		must(t, os.WriteFile(filepath.Join(s.folder, name), content, 0o600))
	}
	return s
}

func (s shell) try(line string) (string, error) {
	words := strings.Fields(line)
	command := exec.Command(peertest.Program(s.t, words[0]), words[1:]...)
	command.Dir, command.Env = s.folder, s.environment
	output, err := command.CombinedOutput()
	return string(output), err
}

func (s shell) run(line, want string) string {
	s.t.Helper()
	output, err := s.try(line)
	if err != nil || !strings.Contains(output, want) {
		s.t.Errorf("%s: %v, want %q in:\n%s", line, err, want, output)
	}
	return output
}

func (s shell) refused(line, want string) {
	s.t.Helper()
	if output, err := s.try(line); err == nil || !strings.Contains(output, want) {
		s.t.Errorf("%s: %v, want a failure with %q:\n%s", line, err, want, output)
	}
}

func (s shell) same(first, second string) {
	s.t.Helper()
	if !bytes.Equal(ok(os.ReadFile(filepath.Join(s.folder, first))), ok(os.ReadFile(filepath.Join(s.folder, second)))) {
		s.t.Errorf("%s and %s differ", first, second)
	}
}

func withTLS(c *server.Config) {
	borrowed := httptest.NewTLSServer(nil)
	defer borrowed.Close()
	c.Certificate = &borrowed.TLS.Certificates[0]
}

// Over TLS the AWS CLI sends aws-chunked bodies that end in a checksum.
func awsCLIWorks(t *testing.T, store peertest.Store, _ string) {
	r := newRig(t, upstreamAt(store), withTLS)
	user := r.user(allow("*", "aws-cli aws-cli/*"), deny("PutObject", "aws-cli/closed/*"))
	sh := newShell(t, 9<<20, "AWS_ENDPOINT_URL="+user.url, "AWS_ACCESS_KEY_ID="+user.accessKey,
		"AWS_SECRET_ACCESS_KEY="+user.secret, "AWS_DEFAULT_REGION=us-east-1")
	const aws = "aws --no-verify-ssl "
	sh.run(aws+"s3 mb s3://aws-cli", "make_bucket")
	sh.run(aws+"s3 sync . s3://aws-cli/open --metadata owner=al", "open/empty")
	// Which checksum the CLI picks by itself depends on its release and build.
	for algorithm, sum := range map[string]string{"CRC32": "NhCmhg==", "CRC64NVME": "M3eFcAZSQlc="} {
		sh.run(aws+"s3 cp small s3://aws-cli/summed --checksum-algorithm "+algorithm, "upload:")
		sh.run(aws+"s3api head-object --bucket aws-cli --key summed --checksum-mode ENABLED",
			`"Checksum`+algorithm+`": "`+sum+`"`)
	}
	sh.run(aws+"s3api head-object --bucket aws-cli --key open/big", `"owner": "al"`)
	sh.run(aws+"s3 cp s3://aws-cli/open/big s3://aws-cli/copy", "copy:")
	sh.run(aws+"s3 cp s3://aws-cli/summed s3://aws-cli/small-copy", "copy:") // This one is a single CopyObject.
	sh.run(aws+"s3 rm s3://aws-cli/small-copy", "delete:")
	sh.run(aws+"s3 cp s3://aws-cli/copy back", "download:")
	sh.same("big", "back")
	sh.refused(aws+"s3 cp small s3://aws-cli/closed/small", "AccessDenied")
	sh.run(aws+"s3 rb --force s3://aws-cli", "remove_bucket")
}

// Over plain HTTP mc signs each chunk, and with --checksum a trailer too.
func mcWorks(t *testing.T, store peertest.Store, _ string) {
	r := newRig(t, upstreamAt(store))
	user := r.user(allow("*", "minio-client minio-client/*"), deny("PutObject", "minio-client/closed/*"))
	sh := newShell(t, 17<<20)
	const bucket = " gate/minio-client"
	sh.run("mc alias set gate "+user.url+" "+user.accessKey+" "+user.secret, "Added")
	sh.run("mc mb"+bucket, "created")
	sh.run("mc mirror ."+bucket+"/open", "")
	sh.run("mc ls --recursive"+bucket, "open/empty")
	sh.run("mc cp --checksum CRC32C --tags colour=red small"+bucket+"/summed", "")
	sh.run("mc stat"+bucket+"/summed", "CRC32C")
	sh.run("mc tag list"+bucket+"/summed", "red")
	sh.run("mc cp"+bucket+"/open/big"+bucket+"/copy", "")
	sh.run("mc cp"+bucket+"/copy back", "")
	sh.same("big", "back")
	sh.run("mc stat"+bucket, "minio-client")
	sh.run("mc find"+bucket+" --name small", "open/small")
	sh.refused("mc cp small"+bucket+"/closed/small", "Insufficient permissions")
	_, link, _ := strings.Cut(sh.run("mc share download"+bucket+"/open/small", "Share: "), "Share: ")
	if got := send(t, ok(http.NewRequest(http.MethodGet, strings.TrimSpace(link), nil))); got.body != "hello" {
		t.Errorf("the shared link gives %s", got.body)
	}
	sh.run("mc rm --recursive --force"+bucket+"/open", "Removed")
	sh.run("mc rb --force"+bucket, "Removed")
}
