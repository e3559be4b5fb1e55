#include <cstring>

#include "graph/interpreter.h"
#include "runtime/cpu/operation.h"

namespace ingot::cpu {
namespace {

class Reference final : public Operation {
 public:
  Reference(const Step& step, const Setting& setting)
      : node_(step.graph.value()->nodes().front()), bindings_(setting.bindings) {
    for (const View& view : step.inputs) inputs_.push_back(setting.bind(view));
    for (const View& view : step.outputs) outputs_.push_back(setting.bind(view));
  }

  void run(Frame frame, const Team& /*team*/) const override {
    std::vector<Tensor> operands;
    for (const Strided& input : inputs_) operands.push_back(Tensor::borrow(input.dtype, input.shape, input.in(frame)));
    Bindings bindings = bindings_;
    const std::vector<Tensor> results = evaluate(node_, operands, bindings);
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      ensure(results[i].dims() == outputs_[i].shape, "an operator's results have the shapes that it promised");
      if (results[i].size() > 0) std::memcpy(outputs_[i].in(frame), results[i].data(), results[i].bytes());
    }
  }

 private:
  const Node& node_;
  Bindings bindings_;
  std::vector<Strided> inputs_;
  std::vector<Strided> outputs_;
};

}  // namespace

std::unique_ptr<Operation> make_reference(const Step& step, const Setting& setting) {
  return std::make_unique<Reference>(step, setting);
}

}  // namespace ingot::cpu
