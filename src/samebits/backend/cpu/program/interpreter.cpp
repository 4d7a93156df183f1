#include "samebits/backend/cpu/program/interpreter.h"

#include <algorithm>

#include "samebits/backend/cpu/execution/strided.h"

namespace samebits::cpu {

// The positions [begin, end) of a stretch are at hand, `step` bytes apart from `data` on.
struct Interpreter::Cursor {
  void skip(std::int64_t runs) {
    const std::int64_t distance = runs * (end - begin);
    begin += distance;
    end += distance;
    data += runs * run_step;
    runs_left -= runs;
  }

  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::byte* data = nullptr;
  std::int64_t step = 0;
  std::int64_t runs_left = 0;  // that follow at an even distance, so that reaching them needs no division
  std::int64_t run_step = 0;
};

// One worker's state.
struct Interpreter::Frame {
  std::byte** values;       // each value in the present tile
  std::byte** origins;      // position 0 of each load and stream
  std::int64_t* row_bytes;  // for a loop over several rows
  Cursor* cursors;
  std::byte* scratch;
};

Interpreter::FrameLayout::FrameLayout(const TileProgram& program) {
  const std::size_t pointers = sizeof(std::byte*) * program.value_count;
  values = sizeof(std::byte*);
  origins = values + pointers;
  row_bytes = origins + pointers;
  cursors = row_bytes + sizeof(std::int64_t) * program.value_count;
  WorkspaceLayout layout;
  layout.add(cursors + sizeof(Cursor) * program.stretches.size());
  scratch = layout.add(program.scratch_bytes);
  bytes = layout.bytes();
}

std::size_t Interpreter::workspace_bytes(const TileProgram& program, int threads) {
  return FrameLayout(program).bytes * threads;
}

Interpreter::Interpreter(const TileProgram& program, const Memory& memory, std::byte* workspace, int threads)
    : program_(program), memory_(memory), workspace_(workspace), layout_(program) {
  for (int worker = 0; worker < threads; ++worker) workspace_[worker * layout_.bytes] = std::byte{0};
}

inline Interpreter::Frame Interpreter::frame_of(int worker) const {
  std::byte* base = workspace_ + worker * layout_.bytes;
  const Frame frame{reinterpret_cast<std::byte**>(base + layout_.values),
                    reinterpret_cast<std::byte**>(base + layout_.origins),
                    reinterpret_cast<std::int64_t*>(base + layout_.row_bytes),
                    reinterpret_cast<Cursor*>(base + layout_.cursors), base + layout_.scratch};
  if (*base == std::byte{0}) {
    *base = std::byte{1};
    set_up(frame);
  }
  return frame;
}

void Interpreter::read_load(int load, const Frame& frame, std::int64_t position, std::int64_t count,
                            std::byte* to) const {
  const plan::Access& access = program_.program->loads[load];
  read_elements({frame.origins[load], access.dtype, access.shape, access.strides}, position, count, to);
}

[[gnu::always_inline]] inline void Interpreter::execute(const TileProgram::Operation& operation, const Frame& frame,
                                                        std::int64_t position, std::int64_t count) const {
  using Kind = TileProgram::Operation::Kind;
  std::byte* const* values = frame.values;
  std::byte* out = values[operation.result];
  const auto [a, b, c] = operation.operands;
  if (operation.tile != nullptr) [[likely]] {
    const TileOperands operands{{values[a], values[b], values[c]}, operation.uniform_operands};
    operation.tile(out, operands, operation.kind == Kind::Uniform ? 1 : count);
  } else if (operation.kind == Kind::Compiled) {
    operation.loop(frame.values, count, 1, nullptr);
  } else if (operation.kind == Kind::Gather) {
    read_load(a, frame, position, count, out);
  } else {
    const plan::Program& source = *program_.program;
    operation.source(out, memory_.args(source.code[operation.result - source.loads.size()].args), position, count);
  }
}

// Left alone, a tile first waits for memory and then computes with the memory idle. Asking for a slice of a later tile
// before each operation lets the two overlap.
inline void Interpreter::execute_tile(const Frame& frame, std::int64_t position, std::int64_t count,
                                      std::int64_t ahead) const {
  constexpr std::int64_t kLineBytes = 64;
  constexpr std::int64_t kSliceUnit = 16;
  const std::int64_t end = std::min(position + ahead + count, program_.program->size);
  std::int64_t next = program_.prefetched_streams > 0 && ahead > 0 ? position + ahead : end;
  const std::int64_t slice = next < end ? round_up(count / std::ssize(program_.body) + 1, kSliceUnit) : 0;
  for (const TileProgram::Operation& operation : program_.body) {
    if (next < end) {
      const std::int64_t stop = std::min(next + slice, end);
      for (const TileProgram::Stream& stream : std::span(program_.streams).first(program_.prefetched_streams)) {
        const std::byte* origin = frame.origins[stream.value];
        for (std::int64_t at = next * stream.width; at < stop * stream.width; at += kLineBytes) {
          __builtin_prefetch(origin + at, 0, 2);
        }
      }
      next = stop;
    }
    execute(operation, frame, position, count);
  }
}

void Interpreter::set_up(const Frame& frame) const {
  const std::vector<plan::Access>& loads = program_.program->loads;
  for (std::size_t i = 0; i < loads.size(); ++i) frame.values[i] = frame.origins[i] = memory_.address(loads[i]);
  for (const TileProgram::Stream& stream : program_.streams) {
    if (stream.store >= 0) frame.origins[stream.value] = memory_.slots[stream.store];
  }
  for (const auto& [value, offset] : program_.temporaries) frame.values[value] = frame.scratch + offset;
  if (program_.is_one_loop) std::fill_n(frame.row_bytes, program_.value_count, 0);
  std::fill_n(frame.cursors, program_.stretches.size(), Cursor{});
  for (const TileProgram::Operation& operation : program_.prologue) execute(operation, frame, 0, 1);
}

void Interpreter::seek(const TileProgram::Stretch& stretch, const Frame& frame, Cursor& cursor, std::int64_t position,
                       std::int64_t end) const {
  const plan::Access& load = program_.program->loads[stretch.load];
  const std::int64_t length = load.shape.back();
  const std::int64_t run = position / length;
  if (stretch.panel_length > 0) {
    cursor = {position, std::min(end, run * length + stretch.panel_length), frame.scratch + stretch.panel,
              stretch.width};
    read_load(stretch.load, frame, position, cursor.end - position, cursor.data);
    return;
  }
  const std::size_t outer = load.shape.size() - 1;
  const ShapeView shape = ShapeView(load.shape).first(outer);
  cursor = {run * length,
            (run + 1) * length,
            frame.origins[stretch.load] + offset_of(run, shape, load.strides) * stretch.width,
            load.strides.back() * stretch.width,
            shape.back() - 1 - (outer == 1 ? run : run % shape.back()),
            load.strides[outer - 1] * stretch.width};
}

// Points the stretch's value at `position`.
inline Interpreter::Cursor& Interpreter::reach(std::size_t stretch, const Frame& frame, std::int64_t position,
                                               std::int64_t end) const {
  Cursor& cursor = frame.cursors[stretch];
  if (position < cursor.begin || position >= cursor.end) {
    if (cursor.runs_left > 0 && position >= cursor.end && position < 2 * cursor.end - cursor.begin) {
      cursor.skip(1);
    } else {
      seek(program_.stretches[stretch], frame, cursor, position, end);
    }
  }
  frame.values[program_.stretches[stretch].load] = cursor.data + (position - cursor.begin) * cursor.step;
  return cursor;
}

// For a program that is one loop, and a region whose rows each lie in the next run of every stretch. Runs as many of
// them as are evenly spaced, and returns that number.
std::int64_t Interpreter::run_rows(const Frame& frame, const Region& region) const {
  std::int64_t rows = region.rows;
  for (std::size_t i = 0; i < program_.stretches.size(); ++i) {
    const Cursor& cursor = reach(i, frame, region.begin, region.begin + region.length);
    frame.row_bytes[program_.stretches[i].load] = cursor.run_step;
    rows = std::min(rows, cursor.runs_left + 1);
  }
  for (const TileProgram::Stream& stream : program_.streams) {
    frame.values[stream.value] = frame.origins[stream.value] + region.begin * stream.width;
    frame.row_bytes[stream.value] = region.stride * stream.width;
  }
  program_.body[0].loop(frame.values, region.length, rows, frame.row_bytes);
  for (Cursor& cursor : std::span(frame.cursors, program_.stretches.size())) cursor.skip(rows - 1);
  return rows;
}

const std::byte* Interpreter::run(const Span& span, int worker, std::byte* spare) const {
  const auto [begin, end, ahead] = span;
  const Frame frame = frame_of(worker);
  const bool fills_spare = program_.result >= 0 && !program_.result_is_stream;
  const std::int64_t row = program_.row_length;
  if (fills_spare && row > 0) frame.row_bytes[program_.result] = row * program_.result_width;
  for (std::int64_t position = program_.body.empty() ? end : begin; position < end;) {
    if (fills_spare) frame.values[program_.result] = spare + (position - begin) * program_.result_width;
    if (row > 0 && end - position >= 2 * row && position % row == 0) {
      position += row * run_rows(frame, {position, row, (end - position) / row, row});
      continue;
    }
    std::int64_t stop = program_.is_one_loop ? end : std::min(end, position + program_.tile);
    for (std::size_t i = 0; i < program_.stretches.size(); ++i)
      stop = std::min(stop, reach(i, frame, position, end).end);
    for (const TileProgram::Stream& stream : program_.streams) {
      frame.values[stream.value] = frame.origins[stream.value] + position * stream.width;
    }
    execute_tile(frame, position, stop - position, ahead);
    position = stop;
  }
  return program_.result_is_stream ? frame.origins[program_.result] + begin * program_.result_width : spare;
}

void Interpreter::run(const Region& region, int worker) const {
  if (region.rows == 1 || region.stride == region.length) {
    run(Span{region.begin, region.begin + region.rows * region.length}, worker);
    return;
  }
  const bool in_step = program_.stretches.empty() || (program_.row_length == region.stride &&
                                                      region.begin % region.stride + region.length <= region.stride);
  for (std::int64_t row = 0; row < region.rows;) {
    const std::int64_t begin = region.begin + row * region.stride;
    if (program_.is_one_loop && in_step && region.length > 0) {
      row += run_rows(frame_of(worker), {begin, region.length, region.rows - row, region.stride});
    } else {
      run(Span{begin, begin + region.length, ++row < region.rows ? region.stride : 0}, worker);
    }
  }
}

}  // namespace samebits::cpu
