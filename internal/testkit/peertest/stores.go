package peertest

import (
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Root's throw-away credentials on every store that this package starts.
const (
	RootUser     = "throwaway-root"
	RootPassword = "throwaway-root-secret"
)

const (
	// RustFSVariable names the RustFS server binary.
	RustFSVariable = "RCADM_TEST_RUSTFS"
	// WithoutRustFSVariable leaves RustFS, which is slow to build and to run, out of a local run. CI refuses it.
	WithoutRustFSVariable = "RCADM_TEST_WITHOUT_RUSTFS"
)

// Store is a running object store, empty at first.
type Store struct {
	URL     string
	Dialect policy.Dialect
	PID     int
	// Launched is when the process of MinIO or the bundled server was started.
	Launched time.Time
	// Restart kills RustFS, which cannot restart itself, and starts it again on the same data, with these extra
	// settings in place of the first ones. MinIO has none.
	Restart func(settings ...string)
}

// MinIO starts a MinIO server, with extra NAME=value settings.
func MinIO(tb testing.TB, settings ...string) Store {
	tb.Helper()
	address := FreeAddress(tb)
	command := exec.Command(Program(tb, "minio"), "server", "--quiet", "--address", address, tb.TempDir())
	command.Env = append(Environment(tb), "MINIO_ROOT_USER="+RootUser, "MINIO_ROOT_PASSWORD="+RootPassword)
	command.Env = append(append(command.Env, "MINIO_CI_CD=on"), settings...)
	launched := time.Now()
	Start(tb, command, "http://"+address+"/minio/health/cluster")
	awaitIdentities(tb, "http://"+address)
	return Store{URL: "http://" + address, Dialect: policy.MinIO, PID: command.Process.Pid, Launched: launched}
}

// awaitIdentities returns once MinIO, which is healthy sooner, has loaded its identities.
// That load would drop earlier writes.
func awaitIdentities(tb testing.TB, url string) {
	tb.Helper()
	request, err := http.NewRequestWithContext(tb.Context(), http.MethodGet, url+"/minio/admin/v3/groups", nil)
	if err == nil {
		root := aws.Credentials{AccessKeyID: RootUser, SecretAccessKey: RootPassword}
		err = Sign(request, nil, root, "s3", time.Now())
	}
	if err != nil {
		tb.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		tb.Fatal(err)
	}
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		tb.Fatalf("listing MinIO's groups: %s", response.Status)
	}
}

// RustFS starts the RustFS server that RustFSVariable names, with extra NAME=value settings.
func RustFS(tb testing.TB, settings ...string) Store {
	tb.Helper()
	binary := os.Getenv(RustFSVariable)
	if binary == "" {
		tb.Fatalf("this test needs %s to name a RustFS server binary, which .ci/rustfs builds; %s=1 leaves RustFS out",
			RustFSVariable, WithoutRustFSVariable)
	}
	address := FreeAddress(tb)
	data, workingDir := tb.TempDir(), tb.TempDir()
	environment := append(Environment(tb),
		"RUSTFS_ADDRESS="+address, "RUSTFS_ACCESS_KEY="+RootUser, "RUSTFS_SECRET_KEY="+RootPassword,
		"RUSTFS_CONSOLE_ENABLE=false", "RUSTFS_CHECK_UPDATE=false",
		"RUSTFS_SCANNER_ENABLED=false", "RUSTFS_HEAL_ENABLED=false",
		// An unoptimised build overflows the default stacks.
		"RUST_MIN_STACK=67108864", "RUSTFS_RUNTIME_THREAD_STACK_SIZE=67108864")
	start := func(settings []string) (pid int, stop func()) {
		command := exec.Command(binary, data)
		command.Dir, command.Env = workingDir, append(environment, settings...)
		stop = StartUntil(tb, command, os.Kill, func() bool {
			// 1.0.0-rc.3 calls itself ready while it still answers S3 requests with 503.
			return statusOf("http://"+address+"/health/ready") == http.StatusOK &&
				statusOf("http://"+address) == http.StatusForbidden
		})
		return command.Process.Pid, stop
	}
	pid, stop := start(settings)
	return Store{URL: "http://" + address, Dialect: policy.RustFS, PID: pid, Restart: func(settings ...string) {
		stop()
		_, stop = start(settings)
	}}
}

// Starter starts one kind of store.
type Starter func(tb testing.TB, settings ...string) Store

// Stores returns the real stores by dialect: MinIO and, unless WithoutRustFSVariable is set, RustFS.
func Stores() map[policy.Dialect]Starter {
	stores := map[policy.Dialect]Starter{policy.MinIO: MinIO}
	if os.Getenv(WithoutRustFSVariable) == "" {
		stores[policy.RustFS] = RustFS
	}
	return stores
}

// Identify returns the release that MinIO or RustFS starts, from the program's own --version and not from a client.
func Identify(tb testing.TB, product backend.Product) *backend.Server {
	tb.Helper()
	var binary string
	switch product {
	case backend.MinIO:
		binary = Program(tb, "minio")
	case backend.RustFS:
		binary = os.Getenv(RustFSVariable)
	default:
		return backend.Newest(product)
	}
	output, err := exec.Command(binary, "--version").Output()
	// The first lines are "minio version RELEASE.2025-01-20T14-49-07Z (...)" and "rustfs 1.0.1".
	words := strings.Fields(strings.Replace(string(output), " version ", " ", 1))
	if err != nil || len(words) < 2 {
		tb.Fatalf("asking %s for its version: %v %s", binary, err, output)
	}
	// A build from source gets the newest release's own traits, without the guards that a client keeps for it.
	return backend.Identify(product, string(backend.Identify(product, words[1]).Release))
}

// RustFSIsBeta8 reports whether RustFSVariable names 1.0.0-beta.8, which lacks routes and checks of later releases.
func RustFSIsBeta8(tb testing.TB) bool {
	tb.Helper()
	return Identify(tb, backend.RustFS).Release == "1.0.0-beta.8"
}
