package lab

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
)

// StoredKubeconfig is the name of a Secrets Manager secret, and of an SSM parameter, that hold a kubeconfig for the lab.
const StoredKubeconfig = "offramp/kubeconfig"

// Outside serves what a handler outside the cluster reads to find its way in: EKS's DescribeCluster,
// Secrets Manager and SSM. It returns the environment of such a handler, which has no KUBECONFIG.
func (l *Lab) Outside() (env []string) {
	l.t.Helper()
	_, path := l.handlerKubeconfig("stored")
	kubeconfig, err := os.ReadFile(path)
	l.Must(err)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /clusters/{name}", func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("name") != ClusterName {
			refuse(w, http.StatusNotFound, "ResourceNotFoundException")
			return
		}
		server, ca := l.APIServer()
		fmt.Fprintf(w, `{"cluster":{"name":%q,"status":"ACTIVE","endpoint":%q,"certificateAuthority":{"data":%q}}}`, ClusterName, server, ca)
	})
	mux.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		var in struct {
			SecretID, Name string
			WithDecryption bool
		}
		_ = json.NewDecoder(r.Body).Decode(&in) // an unreadable request names nothing
		switch target := r.Header.Get("X-Amz-Target"); {
		case target == "secretsmanager.GetSecretValue" && in.SecretID == StoredKubeconfig:
			fmt.Fprintf(w, `{"SecretString":%q}`, kubeconfig)
		case target == "AmazonSSM.GetParameter" && in.Name == StoredKubeconfig && in.WithDecryption:
			fmt.Fprintf(w, `{"Parameter":{"Type":"SecureString","Value":%q}}`, kubeconfig)
		case target == "AmazonSSM.GetParameter":
			refuse(w, http.StatusBadRequest, "ParameterNotFound")
		default:
			refuse(w, http.StatusBadRequest, "ResourceNotFoundException")
		}
	})
	server := httptest.NewServer(mux)
	l.tasks.start(func(ctx context.Context) error {
		<-ctx.Done()
		server.Close()
		return nil
	})

	return []string{
		"KUBECONFIG=",
		"AWS_ENDPOINT_URL_EKS=" + server.URL, "AWS_ENDPOINT_URL_SECRETS_MANAGER=" + server.URL, "AWS_ENDPOINT_URL_SSM=" + server.URL,
		// A token only names STS, and must name the real one. The proxy checks it without dialling.
		"AWS_ENDPOINT_URL_STS=https://sts.eu-west-1.amazonaws.com",
		"AWS_SESSION_TOKEN=as/a+Lambda=has",
	}
}

// APIServer returns the address that handlers use, and its certificate authority in base64.
func (l *Lab) APIServer() (url, ca string) {
	return l.API.url, base64.StdEncoding.EncodeToString(l.plane.credentials.certificate)
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Amzn-Errortype", code)
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"__type":%q,"message":"not found"}`, code)
}
