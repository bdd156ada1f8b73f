package client_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rcadm/rcadm/internal/testkit/must"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
)

// These are the replies of MinIO and RustFS once a folder named Old_Site is on their drive.
func TestAListedFolderThatTheServerDoesNotServeIsNoBucket(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, body := http.StatusOK, `<ListAllMyBucketsResult><Buckets><Bucket><Name>Old_Site</Name></Bucket>`+
			`<Bucket><Name>vault</Name></Bucket></Buckets></ListAllMyBucketsResult>`
		switch r.URL.Path {
		case "/Old_Site":
			status, body = http.StatusBadRequest, `<Error><Code>InvalidBucketName</Code></Error>`
		case "/vault":
			status, body = http.StatusNotFound, `<Error><Code>NoSuchBucketPolicy</Code></Error>`
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	defer server.Close()
	config := configFor(server.URL, "root", "throwaway-secret")
	config.Dialect = backend.MinIO
	buckets := must.Get(connect(t, config).Buckets(t.Context(), client.BucketDetails{Policy: true}))(t)
	if len(buckets) != 1 || buckets[0].Name != "vault" {
		t.Errorf("the buckets are %+v", buckets)
	}
}
