"""Models for other runtimes: ONNX, TorchScript, MLflow and MONAI Deploy."""
