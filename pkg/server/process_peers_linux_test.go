//go:build peers

package server_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rcadm/rcadm/internal/peertest"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

func rootOf(tb testing.TB, store peertest.Store) actor {
	return actor{t: tb, url: store.URL, prefix: wire.MinIOPrefix, accessKey: peertest.RootUser, secret: peertest.RootPassword}
}

func procFile(tb testing.TB, store peertest.Store, name string) string {
	return string(orFail[[]byte](tb)(os.ReadFile(fmt.Sprintf("/proc/%d/%s", store.PID, name))))
}

// megabytes reads one of a process's memory figures, such as VmRSS.
func megabytes(tb testing.TB, store peertest.Store, figure string) float64 {
	_, rest, _ := strings.Cut(procFile(tb, store, "status"), figure+":")
	return orFail[float64](tb)(strconv.ParseFloat(strings.Fields(rest)[0], 64)) * 1024 / 1e6
}

func cpuTime(tb testing.TB, store peertest.Store) time.Duration {
	const tick, userField, systemField = 10 * time.Millisecond, 13, 14
	fields := strings.Fields(procFile(tb, store, "stat"))
	return tick * time.Duration(orFail[int](tb)(strconv.Atoi(fields[userField]))+orFail[int](tb)(strconv.Atoi(fields[systemField])))
}

// capped starts a server that dies if it asks the system for more than 768 MiB.
func capped(t *testing.T, binary string) actor {
	store := peertest.Bundled("sh", "-c", `ulimit -d 786432 && exec "$@"`, "sh", binary)(t)
	root := rootOf(t, store).under(wire.RustFSPrefix)
	t.Cleanup(func() {
		root.whoami().ok()
		t.Logf("peak memory: %.0f MB", megabytes(t, store, "VmHWM"))
	})
	return root
}

func TestLimitsHoldUnderAMemoryCap(t *testing.T) {
	binary := peertest.Build(t)
	for name, try := range map[string]func(*testing.T, actor){
		"sizes": tryLimits, "deep JSON": tryDeepJSON, "backtracking": func(_ *testing.T, root actor) { tryBacktracking(root) },
		"zips": tryZips, "100,000 keys": tryLargeImport, "Argon2id flood": tryArgon2Flood, "stalled bodies": tryStalledBodies,
	} {
		t.Run(name, func(t *testing.T) {
			try(t, capped(t, binary))
		})
	}
}

func tryZips(t *testing.T, root actor) {
	importing := func(member string, content []byte) answer {
		return do(root, wire.ImportIAM, "", zipOf(t, member, content))
	}
	const alice = `{"alice":{"secretKey":"long-enough","status":"enabled"}}`
	importing("users.json", padded(alice, wire.MaxArchiveSize)).ok()
	importing("users.json", padded(alice, wire.MaxArchiveSize+1)).fails(iam.TooLarge)

	bomb := zipOf(t, "users.json", padded(alice, 8*wire.MaxArchiveSize))
	do(root, wire.ImportIAM, "", bomb).fails(iam.TooLarge)
	// The same bomb, with a directory that declares it to be tiny.
	const sizeOffset = 24
	copy(bomb[bytes.LastIndex(bomb, []byte("PK\x01\x02"))+sizeOffset:], []byte{100, 0, 0, 0})
	do(root, wire.ImportIAM, "", bomb).fails(iam.InvalidInput)

	// Each of these is within the size, and would decode to many times more.
	fill := func(start, unit, end string) []byte {
		return []byte(start + strings.Repeat(unit, (wire.MaxArchiveSize-len(start)-len(end))/len(unit)) + end)
	}
	numbered := func(entry string) []byte {
		text := []byte(`{"last":` + entry)
		for i := 0; len(text) < wire.MaxArchiveSize-2*len(entry)-100; i++ {
			text = fmt.Appendf(text, `,"%d":%s`, i, entry)
		}
		return append(text, '}')
	}
	importing("groups.json", fill(`{"team":{"status":"enabled","members":[`, `"",`, `""]}}`)).fails(iam.TooLarge)
	importing("user_mappings.json", fill(`{"alice":{"policy":"`, "a,", `a"}}`)).fails(iam.TooLarge)
	importing("policies.json", fill(`{"big":{"Statement":[`, "{},", "{}]}}")).fails(iam.TooLarge)
	importing("policies.json", numbered(`{"Statement":[`+strings.Repeat("{"+strings.Repeat(" ", 20)+"},", 500)+"{}]}")).fails(iam.TooLarge)
	importing("user_mappings.json", numbered("{"+strings.Repeat(" ", 12)+"}")).fails(iam.TooLarge)
}

func tryLargeImport(t *testing.T, root actor) {
	root.importState(population(100_000)).ok()
	same(t, "the exported keys", len(root.export().ServiceAccounts), 100_000)
}

// tryArgon2Flood needs no real encryption: the server spends the 64 MiB before it can tell.
func tryArgon2Flood(t *testing.T, root actor) {
	flooder := root.user("flooder", mayRead)
	costly := func(a actor) answer {
		return a.send(a.signed(http.MethodPut, wire.MinIOPrefix+"add-user?accessKey=flooder", make([]byte, 100)))
	}
	var flood sync.WaitGroup
	var opened atomic.Int32
	queueIsFull := make(chan struct{})
	noteFull := sync.OnceFunc(func() { close(queueIsFull) })
	for range 200 {
		flood.Go(func() {
			if reply := costly(flooder); reply.code() == iam.NotReady {
				noteFull()
			} else {
				reply.fails(iam.InvalidInput, "does not decrypt")
				opened.Add(1)
			}
		})
	}
	<-queueIsFull
	costly(root).fails(iam.InvalidInput, "does not decrypt")
	ahead := opened.Load()
	flood.Wait()
	if behind := opened.Load() - ahead; behind < 32 {
		t.Errorf("another user waited for %d bodies of the flood, and passed only %d", ahead, behind)
	}
}

// tryStalledBodies has a key without rights leave many bodies just short of complete.
func tryStalledBodies(t *testing.T, root actor) {
	body := padded("{}", 1<<20)
	start := head(root.user("staller").signed(http.MethodPut, wire.RustFSPrefix+"add-service-account", body), len(body))
	for range 900 {
		connection := orFail[net.Conn](t)(net.Dial("tcp", strings.TrimPrefix(root.url, "http://")))
		defer connection.Close()
		// The server may turn a connection away, or leave it unread.
		_ = connection.SetWriteDeadline(time.Now().Add(20 * time.Millisecond))
		_, _ = (&net.Buffers{[]byte(start), body[1:]}).WriteTo(connection)
	}
	root.group("still-working").ok()
}

// hammer sends one signed request b.N times over 16 connections, at little cost to the processors that the server shares.
func hammer(b *testing.B, store peertest.Store, request *http.Request) {
	var raw bytes.Buffer
	same(b, "writing the request", request.Write(&raw), nil)
	var clients sync.WaitGroup
	var sent atomic.Int64
	before := cpuTime(b, store)
	b.ResetTimer()
	for range 16 {
		clients.Go(func() {
			connection := orFail[net.Conn](b)(net.Dial("tcp", request.URL.Host))
			defer connection.Close()
			for replies := bufio.NewReader(connection); sent.Add(1) <= int64(b.N); {
				orFail[int](b)(connection.Write(raw.Bytes()))
				response := orFail[*http.Response](b)(http.ReadResponse(replies, request)) //nolint:bodyclose // It is read to its end.
				if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
					b.Fatalf("%s: %v", response.Status, err)
				}
			}
		})
	}
	clients.Wait()
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "requests/s")
	b.ReportMetric(float64((cpuTime(b, store)-before).Microseconds())/float64(b.N), "server-cpu-µs/op")
}

// BenchmarkBesideMinIO measures both servers as processes of their own, in one run.
func BenchmarkBesideMinIO(b *testing.B) {
	servers := map[string]peertest.Starter{"rcadm": peertest.Bundled(peertest.Build(b)), "minio": peertest.MinIO}
	withAlice := func(b *testing.B, start peertest.Starter) (peertest.Store, actor) {
		store := start(b)
		return store, rootOf(b, store).user("alice", mayRead)
	}
	for _, row := range []struct {
		name    string
		measure func(*testing.B, peertest.Starter)
	}{
		{"AssumeRole", func(b *testing.B, start peertest.Starter) {
			store, alice := withAlice(b, start)
			hammer(b, store, alice.signedForm("Action=AssumeRole&Version=2011-06-15&DurationSeconds=900"))
		}},
		{"user-info", func(b *testing.B, start peertest.Starter) {
			store, alice := withAlice(b, start)
			hammer(b, store, alice.signed(http.MethodGet, wire.MinIOPrefix+"user-info?accessKey=alice", nil))
		}},
		{"start", func(b *testing.B, start peertest.Starter) {
			const starts = 5
			var took []time.Duration
			var store peertest.Store
			for range starts {
				began := time.Now()
				store = start(b)
				took = append(took, time.Since(began))
				// Idle means after the work that follows start-up.
				time.Sleep(time.Second)
			}
			b.ReportMetric(float64(slices.Sorted(slices.Values(took))[starts/2].Nanoseconds()), "ns/op")
			b.ReportMetric(megabytes(b, store, "VmRSS"), "idle-MB")
		}},
	} {
		for _, name := range []string{"rcadm", "minio"} {
			b.Run(row.name+"/"+name, func(b *testing.B) { row.measure(b, servers[name]) })
		}
	}
}
