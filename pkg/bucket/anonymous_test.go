package bucket_test

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/rcadm/rcadm/internal/testkit/must"
	"github.com/rcadm/rcadm/pkg/bucket"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/grant"
	"github.com/rcadm/rcadm/pkg/server/servertest"
)

// afterFirstWrite calls a function between the first PUT and its reply.
type afterFirstWrite struct {
	called atomic.Bool
	call   func()
}

func (a *afterFirstWrite) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if request.Method == http.MethodPut && !a.called.Swap(true) {
		a.call()
	}
	return response, err
}

func TestSetAnonymousRepeatsAnEditThatAnotherOverwrote(t *testing.T) {
	server := servertest.New(t)
	connect := func(transport http.RoundTripper) *client.Client {
		return must.Get(client.New(client.Config{
			Endpoint: server.URL, HTTPClient: &http.Client{Transport: transport},
			Credentials: credentials.NewStaticCredentialsProvider(server.AccessKey, server.SecretKey, ""),
		}))(t)
	}
	rival := connect(http.DefaultTransport)
	must.Get(rival.Writer().PutBucket(t.Context(), client.NewBucket{Name: "gallery"}))(t)
	theirs := []grant.Grant{must.Get(grant.Parse("read:gallery/theirs/"))(t)}
	overwrite := func() {
		document := must.Get(grant.WithAnonymous(must.Get(rival.Server(t.Context()))(t), nil, theirs))(t)
		if err := rival.Writer().PutBucketPolicy(t.Context(), "gallery", document); err != nil {
			t.Error(err)
		}
	}

	ours := must.Get(grant.Parse("read:gallery/ours/"))(t)
	edited := must.Get(bucket.SetAnonymous(t.Context(), connect(&afterFirstWrite{call: overwrite}), ours))(t)
	stored, _ := grant.Anonymous(must.Get(rival.BucketPolicy(t.Context(), "gallery"))(t))
	if !edited.Changed || !slices.Equal(stored, []grant.Grant{ours, theirs[0]}) {
		t.Errorf("the bucket has %v, and the result is %+v", stored, edited)
	}
}

// beforeFirstWrite calls a function between the read of a policy and the first PUT.
type beforeFirstWrite afterFirstWrite

func (b *beforeFirstWrite) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPut && !b.called.Swap(true) {
		b.call()
	}
	return http.DefaultTransport.RoundTrip(request)
}

// Reading back cannot help a run that has ended before a slower one writes what it read earlier.
func TestASlowRunOnOneMachineDoesNotReopenAFolder(t *testing.T) {
	server, cache := servertest.New(t), t.TempDir()
	connect := func(transport http.RoundTripper) *client.Client {
		return must.Get(client.New(client.Config{
			Endpoint: server.URL, HTTPClient: &http.Client{Transport: transport}, CacheFolder: cache,
			Credentials: credentials.NewStaticCredentialsProvider(server.AccessKey, server.SecretKey, ""),
		}))(t)
	}
	quick := connect(http.DefaultTransport)
	must.Get(quick.Writer().PutBucket(t.Context(), client.NewBucket{Name: "gallery"}))(t)
	drafts := must.Get(grant.Parse("read:gallery/drafts/"))(t)
	must.Get(bucket.SetAnonymous(t.Context(), quick, drafts))(t)

	var closing sync.WaitGroup
	closeDrafts := func() {
		closed := make(chan struct{})
		closing.Go(func() {
			defer close(closed)
			if _, err := bucket.SetAnonymous(t.Context(), quick, grant.Grant{Place: drafts.Place}); err != nil {
				t.Error(err)
			}
		})
		select {
		case <-closed:
		case <-time.After(300 * time.Millisecond): // It is waiting for its turn.
		}
	}
	photos := must.Get(grant.Parse("read:gallery/photos/"))(t)
	must.Get(bucket.SetAnonymous(t.Context(), connect(&beforeFirstWrite{call: closeDrafts}), photos))(t)
	closing.Wait()
	stored, _ := grant.Anonymous(must.Get(quick.BucketPolicy(t.Context(), "gallery"))(t))
	if !slices.Equal(stored, []grant.Grant{photos}) {
		t.Errorf("the bucket has %v", stored)
	}
}
