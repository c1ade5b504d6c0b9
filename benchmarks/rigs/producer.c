/* A GenTL 1.5 producer whose cameras are files in FOLDER; see gentl.py.
 *
 * NAME.camera is a camera's memory: its registers, and from XML_AT its description. While it streams it
 * listens on NAME.frames, where each connection brings a header and one frame. Like a real producer, it
 * never clears a buffer, so what a frame lacks still shows an older one. */

#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { OK, NOT_IMPLEMENTED = -1003, IN_USE = -1004, INVALID_ID = -1007, IO = -1010, TIMEOUT = -1011 };
enum { STRING = 1, INT32 = 5, UINT32 = 6, UINT64 = 8, PTR = 10, BOOL8 = 11, SIZET = 12 };
enum { XML_AT = 0x1000, MOST = 64, NAME_BYTES = 32, NEW_BUFFER = 1 };

typedef struct { uint64_t id, stamp_ns, width, height, rows_had, padding, incomplete, size; } Header;
typedef struct { void *memory, *owner; size_t size; int queued; Header header; } Buffer;
/* One handle serves as the device, its port, its stream and its event. */
typedef struct { char name[NAME_BYTES]; int memory, listener, announced, next; Buffer buffers[MOST]; } Camera;

static char found[MOST][NAME_BYTES];
static uint32_t found_count;
static int module, is_loaded;

static int give(int32_t *type, void *out, size_t *size, int32_t kind, const void *value, size_t bytes) {
    if (type) *type = kind;
    if (out) memcpy(out, value, bytes);
    *size = bytes;
    return OK;
}
#define INFO int32_t command, int32_t *type, void *out, size_t *size
#define TEXT(value) give(type, out, size, STRING, value, strlen(value) + 1)
#define NUMBER(kind, c_type, value) give(type, out, size, kind, &(c_type){value}, sizeof(c_type))
#define ID(value) give(NULL, out, size, STRING, value, strlen(value) + 1)
#define LACKS(function) int function() { return NOT_IMPLEMENTED; }
#define IGNORES(function) int function() { return OK; }

LACKS(EventGetDataInfo) LACKS(DSAllocAndAnnounceBuffer) LACKS(DSGetBufferID) LACKS(GCReadPortStacked)
LACKS(GCWritePortStacked) LACKS(DSGetBufferChunkData) LACKS(IFGetParentTL) LACKS(DevGetParentIF)
LACKS(DSGetParentDev) LACKS(DSGetNumBufferParts) LACKS(DSGetBufferPartInfo) LACKS(GCGetPortURL)
IGNORES(TLClose) IGNORES(IFClose) IGNORES(DSClose) IGNORES(GCUnregisterEvent) IGNORES(EventFlush)
IGNORES(EventKill) IGNORES(TLUpdateInterfaceList)

int GCInitLib(void) { return is_loaded++ ? IN_USE : OK; }
int GCCloseLib(void) { return is_loaded = 0; }
int GCGetLastError(int32_t *code, char *out, size_t *size) { *code = IO; return ID("the camera does not answer"); }
int GCGetInfo(INFO) {
    if (command == 8) return NUMBER(INT32, int32_t, 0);
    return command > 8 ? NUMBER(UINT32, uint32_t, command == 9 ? 1 : 5) : TEXT("Custom");
}
int TLOpen(void **handle) { *handle = &module; return OK; }
int TLGetInfo(void *system, INFO) { return GCGetInfo(command, type, out, size); }
int TLGetNumInterfaces(void *system, uint32_t *count) { *count = 1; return OK; }
int TLGetInterfaceID(void *system, uint32_t index, char *out, size_t *size) { return ID("Custom"); }
int TLGetInterfaceInfo(void *system, const char *id, INFO) { return TEXT("Custom"); }
int TLOpenInterface(void *system, const char *id, void **handle) { return TLOpen(handle); }
int IFGetInfo(void *interface, INFO) { return TEXT("Custom"); }

int IFUpdateDeviceList(void *interface, uint8_t *changed, uint64_t timeout_ms) {
    glob_t files = {0};
    glob(FOLDER "/*.camera", 0, NULL, &files);
    for (found_count = 0; found_count < files.gl_pathc && found_count < MOST; found_count++)
        sscanf(files.gl_pathv[found_count] + sizeof FOLDER, "%31[^.]", found[found_count]);
    globfree(&files);
    if (changed) *changed = 1;
    return OK;
}
int IFGetNumDevices(void *interface, uint32_t *count) { *count = found_count; return OK; }
int IFGetDeviceID(void *interface, uint32_t index, char *out, size_t *size) { return ID(found[index]); }
int IFGetDeviceInfo(void *interface, const char *id, INFO) {
    if (command == 5) return NUMBER(INT32, int32_t, 1);
    return command == 9 ? NOT_IMPLEMENTED : TEXT(command == 2 ? "Rig" : command == 3 ? "Custom" : id);
}
int IFOpenDevice(void *interface, const char *id, int32_t access, Camera **handle) {
    char path[256];
    snprintf(path, sizeof path, FOLDER "/%s.camera", id);
    int memory = open(path, O_RDWR | O_CLOEXEC);
    if (memory < 0) return INVALID_ID;
    if (flock(memory, LOCK_EX | LOCK_NB)) return close(memory), IN_USE;
    *handle = calloc(1, sizeof(Camera));
    snprintf((*handle)->name, NAME_BYTES, "%s", id);
    (*handle)->memory = memory;
    return OK;
}
int DevClose(Camera *camera) { return close(camera->memory); }
int DevGetInfo(Camera *camera, INFO) { return IFGetDeviceInfo(NULL, camera->name, command, type, out, size); }
int DevGetPort(Camera *camera, Camera **port) { *port = camera; return OK; }
int DevGetNumDataStreams(Camera *camera, uint32_t *count) { *count = 1; return OK; }
int DevGetDataStreamID(Camera *camera, uint32_t index, char *out, size_t *size) { return ID("Stream"); }
int DevOpenDataStream(Camera *camera, const char *id, Camera **stream) { *stream = camera; return OK; }

/* Zero once the file is deleted, which is how a camera is unplugged. */
static off_t memory_bytes(Camera *camera) {
    struct stat status;
    return fstat(camera->memory, &status) || !status.st_nlink ? 0 : status.st_size;
}
int GCReadPort(Camera *camera, uint64_t address, void *out, size_t *size) {
    return memory_bytes(camera) && pread(camera->memory, out, *size, address) >= 0 ? OK : IO;
}
int GCWritePort(Camera *camera, uint64_t address, const void *in, size_t *size) {
    return memory_bytes(camera) && pwrite(camera->memory, in, *size, address) >= 0 ? OK : IO;
}
int GCGetPortInfo(void *port, INFO) {
    if (command < 5 || command > 10) return TEXT("Device");
    return NUMBER(BOOL8, uint8_t, command == 5 || command == 7 || command == 8);
}
int GCGetNumPortURLs(void *port, uint32_t *count) { *count = 1; return OK; }
int GCGetPortURLInfo(Camera *camera, uint32_t index, INFO) {
    char url[64];
    snprintf(url, sizeof url, "Local:rig.xml;%x;%lx", XML_AT, memory_bytes(camera) - XML_AT);
    return command == 0 ? TEXT(url) : NOT_IMPLEMENTED;
}

int DSGetInfo(Camera *camera, INFO) {
    if (command == 8 || command == 9) return NUMBER(BOOL8, uint8_t, command == 8 && camera->listener);
    return command == 0 || command == 10 ? TEXT("Custom") : NOT_IMPLEMENTED;
}
int DSAnnounceBuffer(Camera *camera, void *memory, size_t size, void *owner, Buffer **buffer) {
    if (camera->announced == MOST) return IN_USE;
    *(*buffer = &camera->buffers[camera->announced++]) = (Buffer){memory, owner, size};
    return OK;
}
int DSRevokeBuffer(Camera *camera, Buffer *buffer, void **memory, void **owner) {
    if (memory) *memory = buffer->memory;
    if (owner) *owner = buffer->owner;
    return buffer->queued ? IN_USE : OK;
}
int DSQueueBuffer(Camera *camera, Buffer *buffer) { buffer->queued = 1; return OK; }
int DSFlushQueue(Camera *camera, int32_t how) {
    for (int index = 0; index < camera->announced; index++) camera->buffers[index].queued = 0;
    return OK;
}
int DSStartAcquisition(Camera *camera, int32_t flags, uint64_t count) {
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, FOLDER "/%s.frames", camera->name);
    unlink(address.sun_path);
    camera->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return bind(camera->listener, (void *)&address, sizeof address) || listen(camera->listener, MOST) ? IO : OK;
}
int DSStopAcquisition(Camera *camera, int32_t flags) {
    close(camera->listener);
    return camera->listener = 0;
}
int DSGetBufferInfo(Camera *camera, Buffer *buffer, INFO) {
    Header *header = &buffer->header;
    switch (command) {
    case 0: return NUMBER(PTR, void *, buffer->memory);
    case 1: return NUMBER(SIZET, size_t, buffer->size);
    case 2: return NUMBER(PTR, void *, buffer->owner);
    case 7: return NUMBER(BOOL8, uint8_t, header->incomplete);
    case 9: return NUMBER(SIZET, size_t, header->size);
    case 10: return NUMBER(SIZET, size_t, header->width);
    case 11: return NUMBER(SIZET, size_t, header->height);
    case 14: return NUMBER(SIZET, size_t, header->padding);
    case 16: return NUMBER(UINT64, uint64_t, header->id);
    case 22: return NUMBER(SIZET, size_t, header->rows_had);
    case 28: return NUMBER(UINT64, uint64_t, header->stamp_ns);
    }
    return NOT_IMPLEMENTED;
}

int GCRegisterEvent(Camera *camera, int32_t kind, Camera **event) {
    *event = camera;
    return kind == NEW_BUFFER ? OK : NOT_IMPLEMENTED;
}
int EventGetInfo(Camera *camera, INFO) {
    if (command == 0) return NUMBER(INT32, int32_t, NEW_BUFFER);
    return NUMBER(SIZET, size_t, command >= 3 ? 2 * sizeof(void *) : 0);
}
int EventGetData(Camera *camera, void **out, size_t *size, uint64_t timeout_ms) {
    if (poll(&(struct pollfd){camera->listener, POLLIN}, 1, timeout_ms) < 1) return TIMEOUT;
    Buffer *buffer = &camera->buffers[camera->next++ % camera->announced];
    Header *header = &buffer->header;
    int sender = accept(camera->listener, NULL, NULL);
    int is_taken = buffer->queued && recv(sender, header, sizeof *header, MSG_WAITALL) == sizeof *header;
    if (is_taken)
        header->incomplete |= header->size > buffer->size ||
                              recv(sender, buffer->memory, header->size, MSG_WAITALL) != header->size;
    close(sender);
    if (!is_taken) return TIMEOUT;
    buffer->queued = 0;
    out[0] = buffer, out[1] = buffer->owner, *size = 2 * sizeof(void *);
    return OK;
}
